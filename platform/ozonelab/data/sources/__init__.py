"""Data that is asked for by name: public data sets, the demo network and Open-Meteo."""
