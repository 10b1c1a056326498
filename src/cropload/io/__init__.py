"""Reading and writing photos, video, tables and labels."""
