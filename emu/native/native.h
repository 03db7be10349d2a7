/* The native tier: hot kernels are written as C, built by the host's compiler in the background, and entered
 * once they are ready. Whatever goes wrong on the way leaves a kernel interpreted. See docs/native.md. */
#ifndef EMU_NATIVE_NATIVE_H
#define EMU_NATIVE_NATIVE_H

#include "emu/state/launch.h"

/* Reads the environment, which other threads may change later. NULL if the settings rule compiling out. */
struct native_builder *native_builder_create(const struct emu_settings *settings);
/* As the program ends, with no kernel running. May wait for one build. */
void native_builder_finish(struct native_builder *builder);
/* Ends any build that is under way. */
void native_builder_destroy(struct native_builder *builder);

/* As a kernel is made, and before it is freed. */
void native_attach(struct emu_kernel *kernel);
void native_detach(struct emu_kernel *kernel);

/* A worker is about to run the launch's blocks. Waits for its code, if the settings say always. */
void native_prepare(struct launch *launch);
/* At a safepoint: counts the time for which the launch has been interpreted. */
void native_count_time(struct launch *launch);

#endif
