# One policy for every customer's own plan. The app looks the customer up in its
# database, and sends the plan with each check:
#
#   {"route": "render", "attributes": {"customer": "c42", "quota": "25000", "billingDay": "17", "concurrent": "8"}}
#
# A customer with no plan gets 100 renders in each calendar month, two at a time.
# A change of quota holds from the next request, and keeps what has been used.
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: billing
spec:
  routes:
    - routeName: render
  identity:
    - attribute: customer
  whenNoIdentity: Deny
  limits:
    - name: monthly
      algorithm: FixedWindow
      rate: 100/month
      timeZone: America/New_York
      countFrom: {attribute: quota}
      resetDayFrom: {attribute: billingDay}
    - name: in-flight
      algorithm: Concurrency
      capacity: 2
      countFrom: {attribute: concurrent}
