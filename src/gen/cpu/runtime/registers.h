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

/// Adds `length` products to each sum. Item i of step k is at `items[i * Across + k * Along]`, and meets that
/// step's `vectors`. If it `Fetches`, it starts as many items on their way from `ahead`.
template <int Count, int Vectors, Index Across, Index Along, bool Fetches = false>
INLINE void add_products(Vector<float> (&sums)[Count * Vectors], const float* items, const float* vectors,
                         Index length, const float* ahead = nullptr) {
  constexpr Index steps = 4;
  constexpr Index per_step = Index{Vectors} * lanes;
  const auto step = [&](Index k) {
    Vector<float> held[Vectors];
    repeat<Vectors>([&](Index j) { held[j] = vector_at(vectors + k * per_step + j * lanes); });
    repeat<Count>([&](int i) {
      const Vector<float> item = broadcast(items[i * Across + k * Along]);
      repeat<Vectors>(
          [&](int j) { sums[i * Vectors + j] = multiply_add(sums[i * Vectors + j], held[j], item); });
    });
  };
  ROLLED for (; length >= steps; length -= steps, items += steps * Along, vectors += steps * per_step) {
    if constexpr (Fetches) {
      repeat<(steps * Count + 15) / 16>([&](Index line) { __builtin_prefetch(ahead + 16 * line, 0, 2); });
      ahead += steps * Count;
    }
    repeat<steps>(step);
  }
  ROLLED for (; length > 0; --length, items += Along, vectors += per_step)
    step(0);
}

template <int Value>
struct Constant {
  static constexpr int value = Value;
};

/// Cuts `count` items into pieces of `Most`, and the rest into smaller ones: `work(Constant<size>(), first)`.
template <int Most, class Work>
INLINE void in_pieces(Index count, const Work& work, Index first = 0) {
  for (; first + Most <= count; first += Most) work(Constant<Most>(), first);
  if constexpr (Most > 1) in_pieces<(Most > 2 ? Most - 2 : 1)>(count, work, first);
}
