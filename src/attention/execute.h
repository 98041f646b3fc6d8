// Runs one thread's part of a checked layer.
#ifndef SIMDROPE_ATTENTION_EXECUTE_H_
#define SIMDROPE_ATTENTION_EXECUTE_H_

#include "attention/workspace.h"

namespace simdrope::attention {

// Parts claim work items from an atomic counter, so a slow thread or a masked tile leaves no other
// thread idle. The last part to finish resets the counter.
void ExecutePart(Workspace& workspace, const simdrope_attention& layer, int part);

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_EXECUTE_H_
