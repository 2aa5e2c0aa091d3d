"""A technician's job, from the opening check to the closing check. The page and the terminal both drive it."""
