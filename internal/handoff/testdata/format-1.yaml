# Frozen. During an upgrade, new enforcers read what an old controller wrote.
apiVersion: v1
data:
  rules.json: |
    {
      "format": 1,
      "digest": "sha256:ea6b6cd75e3bc889504055130c3ba317eccc2a87473b940d88b17f9bf037a6c9",
      "set": {
        "namespace": "forum",
        "revision": 4711,
        "created": "2027-01-01T09:00:00Z",
        "hosts": [
          "forum.example",
          "*.example/forum"
        ],
        "policies": [
          {
            "name": "quota",
            "cluster": true,
            "uid": "0b6c1f0e-5d0c-4a53-9a6e-3f1d2c7b8a90",
            "generation": 3,
            "namespaceSelector": {
              "matchLabels": {
                "tier": "free"
              }
            },
            "sharedCounters": true,
            "spec": {
              "limits": [
                {
                  "name": "monthly",
                  "algorithm": "FixedWindow",
                  "rate": "50000/month",
                  "timeZone": "Europe/Berlin",
                  "counts": "Cost"
                }
              ]
            }
          },
          {
            "name": "posting",
            "uid": "7e2a9c41-88b3-4f0d-b1c5-6a4e0d9f2b17",
            "generation": 1,
            "spec": {
              "routes": [
                {
                  "methods": [
                    "POST"
                  ],
                  "pathPrefix": "/posts",
                  "cost": 2
                }
              ],
              "exempt": [
                {
                  "when": [
                    {
                      "clientIP": {},
                      "cidrs": [
                        "10.0.0.0/8"
                      ]
                    }
                  ]
                }
              ],
              "identity": [
                {
                  "jwtClaim": {
                    "name": "sub",
                    "issuer": "https://id.example"
                  }
                },
                {
                  "clientIP": {}
                }
              ],
              "limits": [
                {
                  "name": "burst",
                  "algorithm": "TokenBucket",
                  "rate": "2/s",
                  "capacity": 10,
                  "overrides": [
                    {
                      "when": [
                        {
                          "attribute": "plan",
                          "in": [
                            "pro"
                          ]
                        }
                      ],
                      "rate": "20/s"
                    }
                  ],
                  "penalty": {
                    "after": 5,
                    "within": "1m",
                    "ban": "10m"
                  }
                }
              ],
              "failMode": "Closed",
              "response": {
                "body": "<p>Slow down & retry</p>",
                "contentType": "text/html"
              }
            }
          }
        ]
      }
    }
kind: ConfigMap
metadata:
  labels:
    weir.dev/rule-set: forum
  name: weir-rules-forum
  namespace: weir-system
