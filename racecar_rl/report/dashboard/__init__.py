"""A live web page over a folder of runs. It only reads."""
