"""What everything else uses: errors, arrays, axes, checked settings, files and the registry."""
