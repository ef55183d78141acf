models:
  chick_weight:
    task: regression
    segments: [diet]
    features: [age]
    windows: [1000, 1m, 30d]
  phishing:
    task: binary
    classes: [genuine, phishing]
    segments: [address]
    features: [form_handler, popup_window, https]
    windows: [1000, 1m, 30d]
