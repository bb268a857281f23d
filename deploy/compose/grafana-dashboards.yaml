apiVersion: 1
providers:
  - name: stoker
    type: file
    options:
      path: /etc/grafana/dashboards
