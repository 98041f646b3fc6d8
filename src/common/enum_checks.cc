#include "common/enum_checks.h"

#include <iterator>

#include "common/enum_name.h"

namespace simdrope {

void DescribeInvalidEnum(const char* name, int value, std::initializer_list<int> allowed,
                         ErrorContext& error_context) {
  // The message is built from its end, by prepending each name.
  auto next = std::rbegin(allowed);
  SetErrorMessage(error_context, " or %s", EnumName(*next).c_str());
  while (++next != std::rend(allowed)) {
    PrependErrorMessage(error_context, "%s%s", next + 1 == std::rend(allowed) ? "" : ", ",
                        EnumName(*next).c_str());
  }
  PrependErrorMessage(error_context, "%s is %s; it must be ", name, EnumName(value).c_str());
}

}  // namespace simdrope
