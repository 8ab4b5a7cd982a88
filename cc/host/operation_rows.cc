// Lets Python read the table of ops.
#include <string>

#include "cc/core/call/operations.h"
#include "cc/host/export.h"

namespace tf_dynpool {

// A line for each op: its name, its family, its role, and the names of its data.
DYNPOOL_EXPORT const char* tf_dynpool_operations() {
  static const std::string rows = [] {
    std::string text;
    for (const Operation& row : kOperations) {
      text.append(row.name).append(" ").append(kFamilyNames[static_cast<int>(row.family)]);
      text.append(" ").append(kRoleNames[static_cast<int>(row.role)]);
      for (Input input : row.data) text.append(" ").append(NameOf(input));
      text.append("\n");
    }
    return text;
  }();
  return rows.c_str();
}

}  // namespace tf_dynpool
