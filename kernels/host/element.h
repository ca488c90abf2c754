/* One element of a tensor in host memory, whatever its type. */
#ifndef KERNELS_HOST_ELEMENT_H
#define KERNELS_HOST_ELEMENT_H

#include "kernels/host/narrow.h"
#include "kernels/math/fixed.h"
#include "kernels/tensor.h"

/* Where element `i` is, counting from `data`. */
static inline int64_t element_place(const tensor *t, int64_t i)
{
    return t->pitch ? i / t->shape.dims[AXIS_C] * t->pitch + i % t->shape.dims[AXIS_C] : i;
}

static inline double element_get(const tensor *t, int64_t i)
{
    i = element_place(t, i);
    switch (t->shape.type) {
    case DTYPE_F32:
        return ((const float *)t->data)[i];
    case DTYPE_F64:
        return ((const double *)t->data)[i];
    case DTYPE_U8:
        return ((const uint8_t *)t->data)[i];
    case DTYPE_I32:
        return ((const int32_t *)t->data)[i];
    case DTYPE_BF16:
    case DTYPE_F16:
        return narrow_to_double(((const uint16_t *)t->data)[i], t->shape.type);
    default:
        return fixed_to_double(((const int64_t *)t->data)[i]);
    }
}

static inline void element_set(const tensor *t, int64_t i, double value)
{
    i = element_place(t, i);
    switch (t->shape.type) {
    case DTYPE_F32:
        ((float *)t->data)[i] = (float)value;
        break;
    case DTYPE_F64:
        ((double *)t->data)[i] = value;
        break;
    case DTYPE_U8:
        ((uint8_t *)t->data)[i] = (uint8_t)value;
        break;
    case DTYPE_I32:
        ((int32_t *)t->data)[i] = (int32_t)value;
        break;
    case DTYPE_BF16:
    case DTYPE_F16:
        ((uint16_t *)t->data)[i] = narrow_from_double(value, t->shape.type);
        break;
    default:
        ((int64_t *)t->data)[i] = llrint(value * FIXED_ONE);
    }
}

#endif
