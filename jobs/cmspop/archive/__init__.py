"""Where each day's input lies, and whether it is ready. Sensors, jobs, `status` and the web page all ask here."""
