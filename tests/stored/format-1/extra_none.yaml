probe: extra_none.py
matrix:
  packaging: <23.2,>=21.3
symptom:
  raises: TypeError
  message: expected string or bytes-like object, got 'NoneType'
