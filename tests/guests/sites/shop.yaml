apiVersion: test.windlass.dev/v1
kind: Site
metadata: {name: shop}
