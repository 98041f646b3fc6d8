simdrope_add_library(config
  SOURCES config.cc families.cc fields.cc keys.cc layer.cc layer_types.cc layer_view.cc model.cc
  parse.cc reader.cc repeated_keys.cc rotary_width.cc rules.cc stack.cc
  HEADERS config.h config.hpp
  USES_JSONCPP)
