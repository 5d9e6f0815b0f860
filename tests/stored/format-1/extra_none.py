from packaging.markers import Marker

Marker("extra == 'test'").evaluate({"extra": None})
