"""Reading, downsampling, class pairs, splits and scaling."""
