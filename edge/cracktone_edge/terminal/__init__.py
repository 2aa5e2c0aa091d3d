"""What `scan` and `listen` show: CSV, a live view, or a guided job."""
