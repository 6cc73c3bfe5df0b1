# Written by `gridloom dashboard --write`.
global:
  scrape_interval: 2s
  evaluation_interval: 2s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: gridloom
    static_configs:
      - targets: ["127.0.0.1:9464"]
