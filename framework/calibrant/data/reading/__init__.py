"""From files and tables to `Spectra`."""
