"""The studio: write a reward, train and race from a browser, alone or as a class."""
