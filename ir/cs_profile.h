// Context-sensitive profiles (-fcs-profile-generate), which are taken and used after inlining.
#pragma once

#include "settings.h"

#include <llvm-c/TargetMachine.h>

// For the linker. Reads the profile that the link uses, if it has a context-sensitive part, into
// Settings.cs_profile. A malformed profile is fatal.
void load_cs_profile(Settings *settings);
// For a worker, after inlining. Instruments the module or applies the profile, as the link asks.
void run_cs_profile_passes(const Settings *settings, LLVMModuleRef module,
                           LLVMTargetMachineRef machine);
