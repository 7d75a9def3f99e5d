rbac:
  secrets: [shop/login]
