"""Reading files, and the typed event table that everything else takes."""
