"""The mother task: it requests the tasks of one application, and follows them until all are paid or given up."""
