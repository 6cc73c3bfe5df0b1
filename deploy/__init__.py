"""The live runtime. A `launcher` starts `node` processes on `machines`, and `metrics` exports a run to Prometheus."""
