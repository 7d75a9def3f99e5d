config:
  controller-id: payments
  namespace: [payments]
