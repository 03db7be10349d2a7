/* The thread that gets kernels their code, from the cache or from the compiler. It lives only while it has
 * work.
 */
#ifndef EMU_NATIVE_BUILDER_H
#define EMU_NATIVE_BUILDER_H

#include "emu/native/variant.h"

/* The builder settles the variant, or sets a later `due_ns` if it is not yet worth compiling. */
void builder_submit(struct native_builder *builder, struct native_variant *variant, bool follows_values);
/* Until it is settled. */
void builder_wait(struct native_builder *builder, const struct native_variant *variant);
/* Afterwards the builder does not touch the variant or its kernel. */
void builder_withdraw(struct native_builder *builder, struct native_variant *variant);

#endif
