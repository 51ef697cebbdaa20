#pragma once

#include "gen/cpu/runtime/vectors.h"

// ---- Sums that stay in registers ----

/// Calls `work(i)` for each i below Count. Unlike a loop, it is gone before arrays are given registers.
template <int Count, class Work>
INLINE void repeat(const Work& work) {
  if constexpr (Count > 0) {
    repeat<Count - 1>(work);
    work(Count - 1);
  }
}

template <class T>
INLINE Vector<T>& vector_at(T* start) {
  return *reinterpret_cast<Vector<T>*>(start);
}
template <class T>
INLINE Vector<T> vector_at(const T* start) {
  return *reinterpret_cast<const Vector<T>*>(start);
}

template <class T>
INLINE Vector<T> broadcast(T value) {
  return value - Vector<T>{};
}

/// Left to choose among the forms of FMA, compilers move the sums between registers, and spill some.
template <class V>
INLINE V multiply_add(V sum, V a, V b) {
#ifdef __FMA__
  if constexpr (is_same<decltype(+a[0]), float>) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#endif
  return sum + a * b;
}
