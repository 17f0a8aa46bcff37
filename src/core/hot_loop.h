// BQHAUL_HOT_LOOP marks a function that gains from newer x86-64 instructions. It is compiled twice,
// and the loader picks the copy that the processor can run.
#pragma once

// Clang cannot do this for templates, and ThreadSanitizer starts too late for the loader's choice.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define BQHAUL_HOT_LOOP [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define BQHAUL_HOT_LOOP
#endif
