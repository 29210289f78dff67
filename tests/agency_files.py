"""A few made-up rows in each agency's format, by format, station and unit."""

FILE_NAME = "Raw_data_1Hr_2024_site_12_Hill_Road_CPCB_1Hr.csv"
FILE_STATION = "2024O3"
HOURS = ",".join(f"HOUR_{hour}" for hour in range(24))
CPCB = """Station,Hill Road
Prescribed Standards,,0-180,0-80
From Date,To Date,Ozone,SO2
01-02-2024 00:00,01-02-2024 01:00,40,None
01-02-2024 01:00,01-02-2024 02:00,None,3

Prescribed Standards,,0-80,0-80
From Date,To Date,NO,NO2
01-02-2024 00:00,01-02-2024 01:00,7,
01-02-2024 01:00,01-02-2024 02:00,8,
"""
# Each file holds one valid ozone value, 40, for the hour from midnight on 1 February 2024.
FILES = {
    ("CPCB", "Hill Road", "ug/m3"): CPCB,
    ("CPCB", "site_12_Hill_Road", "ug/m3"): "Timestamp,NOx (ppb),Ozone (µg/m³)\n2024-02-01 00:00:00,NA,40",
    ("US EPA AQS", "01-002-0003", "ppb"): (
        "State Code,County Code,Site Num,POC,Parameter Name,Date Local,Time Local,Sample Measurement,"
        "Units of Measure,Qualifier\n1,2,3,1,Ozone,2024-02-01,00:00,0.04,Parts per million,IT\n"
        "1,2,3,2,Ozone,2024-02-01,00:00,0.05,Parts per million,\n1,2,3,1,Ozone,2024-02-01,01:00,0,Parts per million,AN"
    ),
    ("AirNow-Tech", "Creek", "ppb"): (
        "Site,Param,Date (LST),Time (LST),Value,Unit,QC Code\n"
        "Creek,O3,2/1/2024,0:00,40,PPB,0\nCreek,O3,2/1/2024,1:00,77,PPB,9"
    ),
    ("US National Park Service", "PARK", "ppb"): (
        f"ABBR,SITE_NAME\nPARK,A park\n\nABBR,PAR,DATE,{HOURS},\nPARK,O3_PPB,2/1/2024 12:00:00 AM,40{',-999' * 23},"
    ),
    ("UK-AIR", "Leeds", "ug/m3"): (
        "Site Name,,Leeds,\nDate,Time,Ozone,Status\n2024-02-01,01:00:00,40,V ugm-3\n2024-02-01,02:00:00,9,S ugm-3\nEnd"
    ),
    ("UK-AIR", "York", "ug/m3"): (
        ",,Hull,,,York,,\nDate,time,Nitric oxide,status,unit,Ozone,status,unit\n01-02-2024,01:00,5,R,ugm-3,40,R,ugm-3"
    ),
    ("OpenAQ", "Old", "ug/m3"): (
        "location,utc,local,parameter,value,unit\nOld,2024-01-31T19:30:00Z,2024-02-01T01:00:00+05:30,o3,40,µg/m³"
    ),
    ("OpenAQ", "New", "ppb"): (
        "location_name,parameter,value,unit,datetimeUtc,datetimeLocal,timezone\n"
        "New,o3,0.04,ppm,2024-01-31T15:00:00Z,2024-02-01T02:00:00+11:00,Australia/Sydney"
    ),
    ("UBA", "DEXX001", "ug/m3"): (
        "Station code;Date;Ozone (O₃) One hour average in µg/m³;Air quality index\nDEXX001;'2024-02-01 01:00';40;good"
    ),
    ("Turkey's ministry", "İzmir", "ug/m3"): (
        "Tarih;Van;;İzmir\n;SO2 ( µg/m³ );O3 ( µg/m³ );O3 ( µg/m³ )\n01.02.2024 00:00:56;1,5;-;40,0"
    ),
    ("Beijing", "Park", "ug/m3"): "No,year,month,day,hour,O3,DEWP,WSPM,station\n1,2024,2,1,0,40,1,2,Park",
    ("openair", "Road", None): "date,ws,wd,o3,site\n2024-02-01 00:00,1,90,40,Road",
    ("OpenAQ", "Archive-7", "ug/m3"): (
        "location_id,sensors_id,location,datetime,lat,lon,parameter,units,value\n"
        "7,70,Archive-7,2024-02-01T01:00:00+01:00,48.2,16.4,o3,µg/m³,40"
    ),
    ("UBA", "DEXX002", "ug/m3"): (
        "Stationscode;Datum;Ozon (O₃) Ein-Stunden-Mittelwert in µg/m³;Luftqualitätsindex\n"
        "DEXX002;'01.02.2024 01:00';40;gut"
    ),
    ("Saxony", FILE_STATION, "ug/m3"): (
        "Datum,Zeit,O3,PM10\nyyyy-mm-dd,hh:mm,µg/m³,µg/m³\n2024-02-01,,,10\n2024-02-01,01:00,40,"
    ),
    ("London Air", "XY1", "ug/m3"): (
        "Site,Species,ReadingDateTime,Value,Units,Provisional or Ratified\n"
        "XY1,NOX,01/02/2024 00:00,9.5,ug m-3 as NO2,R\nXY1,O3,01/02/2024 00:00,40.0,ug m-3,P"
    ),
    ("EEA", "PT01234", "ug/m3"): (
        "Samplingpoint,Pollutant,Start,End,Value,Unit,AggType,Validity,Verification\n"
        "PT/SPO-PT01234_00007_100,7,2024-02-01 01:00:00,2024-02-01 02:00:00,40,ug.m-3,hour,1,3\n"
        "PT/SPO-PT01234_00007_100,7,2024-02-01 02:00:00,2024-02-01 03:00:00,55,ug.m-3,hour,-99,3"
    ),
    ("EEA", "GR0001A", "ug/m3"): (
        "AirQualityStationEoICode,SamplingPoint,AirPollutant,AveragingTime,Concentration,UnitOfMeasurement,"
        "DatetimeBegin,DatetimeEnd,Validity\n"
        "GR0001A,SPO-1,O3,hour,40,µg/m3,2024-01-31 23:00:00 +01:00,2024-02-01 00:00:00 +01:00,2\n"
        "GR0001A,SPO-1,O3,hour,7,µg/m3,2024-02-01 00:00:00 +01:00,2024-02-01 01:00:00 +01:00,-1"
    ),
    ("Madrid", "28-079-008", "ug/m3"): (
        f"PROVINCIA;MUNICIPIO;ESTACION;MAGNITUD;ANO;MES;DIA;{';'.join(f'H{h:02};V{h:02}' for h in range(1, 25))}\n"
        f"28;079;8;14;2024;02;01;00040;V{';00000;N' * 23}\n28;079;8;8;2024;02;01{';00012;V' * 24}"
    ),
    ("Mexico City", "MER", "ppb"): "FECHA,HORA,MER,PED\n01/02/2024,1,40,-99\n01/02/2024,2,-99,-99",
    ("Mexico City", "PED", "ppb"): (
        "City: Mexico\ndate,id_station,id_parameter,value,unit\n01/02/2024 01:00,PED,O3,40,1\n"
        "01/02/2024 01:00,PED,CO,0.4,15"
    ),
    ("SINAICA", FILE_STATION, "ppb"): "Parámetro,Fecha,Hora,Valor,Unidad\r,,,,\rO3,2024-02-01,0:00 - 1:00,0.04,ppm",
    ("Taiwan", "山頂", "ppb"): (
        f"測站,日期,測項,{','.join(f'{h:02}' for h in range(24))},\n"
        f"山頂,2024/02/01 00:00:00,O3,40,12#,13*,14x,#,NR{',' * 18},\n"
        f"山頂,2024/02/01 00:00:00,RAINFALL,1.5{',NR' * 23},"
    ),
    ("AIRMO", "Zch_Berg", "ug/m3"): (
        ";Zch_Berg;Zch_Berg;Zch_Berg\n;Airmet;Airmet;Airmet\n;O3;O3;T\n;ppb;µg/m3;°C\n;h1;h1;h1\n"
        "Startzeit;Berechnet;Berechnet;Berechnet\n01.02.2024 00:00;20.05;40;2.5"
    ),
}


def file_name(form):
    return FILE_NAME if form == "CPCB" else f"{FILE_STATION}.csv"
