global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: stoker
    static_configs:
      - targets: ["stoker:9464"]
