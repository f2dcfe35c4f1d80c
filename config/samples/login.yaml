# Guards against password guessing and SMS pumping. Both policies fail closed:
# while Redis is down, refusing a login costs less than unlimited guesses.
#
# The proxy, the Go middleware and ext_proc read the field username from the body,
# and see the status. An app that calls the JSON API sends it in bodyFields, and settles.
# Either way the app must take the name from that field alone, and answer a wrong
# password with 401 or 403. The other gateways send no body, which leaves only
# per-address. Only an app can send the attributes device and phone.
#
# To let a user back in:  weir reset login ann,203.0.113.5 --source username+clientIP
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: login
spec:
  routes:
    - path: /login
      methods: [POST]
  failMode: Closed
  whenNoIdentity: Skip
  response:
    hideHeaders: true # Don't tell a guesser how many tries are left.
  limits:
    # Bans fall on addresses. Banning accounts would let anyone lock out their owners.
    - name: per-address
      algorithm: SlidingLog
      rate: 10/m
      identity:
        - clientIP: {}
      penalty: {after: 5, within: 1m, ban: 10m, maxBan: 1d}
    # Each try is charged first, and given back if it does not fail, so parallel guesses
    # gain nothing. Each network counts apart, so a stranger locks out only their own.
    - name: failures
      algorithm: SlidingLog
      rate: 5/15m
      identity:
        - all:
            - {bodyField: username, ignoreCase: true}
            - clientIP: {ipv6Prefix: 48}
      countStatuses: ["401", "403"]
    # Stops one address from trying a password on many accounts. Raise it if an office shares an address.
    - name: accounts
      algorithm: FixedWindow
      rate: 20/h
      identity:
        - clientIP: {}
      counts: Distinct
      distinct: {bodyField: username, ignoreCase: true}
    # Bounds the guesses at one account from many networks. Twenty addresses can use it up,
    # so it applies only where the app can tell the owner apart. Send as device the ID in a
    # signed cookie that the app set at this account's last login, or else "new".
    - name: failures-by-device
      algorithm: SlidingLog
      rate: 100/15m
      identity:
        - all:
            - {bodyField: username, ignoreCase: true}
            - attribute: device
      countStatuses: ["401", "403"]
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: sms
spec:
  routes:
    - path: /sms/send
      methods: [POST]
  identity:
    - attribute: phone # Send one spelling of each number, such as E.164.
  whenNoIdentity: Deny
  failMode: Closed
  limits:
    - {name: resend, algorithm: SlidingLog, rate: 1/m}
    - {name: per-phone, algorithm: FixedWindow, rate: 5/d}
    - name: per-network
      algorithm: SlidingWindow
      rate: 20/h
      identity:
        - clientIP: {ipv4Prefix: 24, ipv6Prefix: 48}
      penalty: {after: 3, within: 10m, ban: 1h, maxBan: 7d}
    # Caps the bill, whoever is asking.
    - name: budget
      algorithm: FixedWindow
      rate: 10000/d
      identity:
        - shared: {}
