# Written by `gridloom dashboard --write`.
apiVersion: 1
datasources:
  - name: gridloom
    uid: gridloom
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      timeInterval: 2s
