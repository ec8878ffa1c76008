// How many shapes the library has measured.

#pragma once

#ifdef __cplusplus
extern "C" {
#endif

extern int shapes_measured;
void count_shape(void);

#ifdef __cplusplus
}
#endif
