"""What teamport decides, with no I/O: the catalog, schemas, questions and a task's states."""
