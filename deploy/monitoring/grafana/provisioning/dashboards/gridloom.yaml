# Written by `gridloom dashboard --write`.
apiVersion: 1
providers:
  - name: gridloom
    type: file
    options:
      path: /var/lib/grafana/dashboards/gridloom
