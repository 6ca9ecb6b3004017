"""The HTTP server of `keras-seq serve`. What it shows of a task comes from that task's view."""
