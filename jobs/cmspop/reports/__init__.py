"""What the daily outputs are for: the scrutiny plot, the list of cold data, and one dataset explained."""
