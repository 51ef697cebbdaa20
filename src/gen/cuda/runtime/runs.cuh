#pragma once

// ---- Runs of neighbouring elements, moved in as few accesses as their alignment allows ----

template <int Bytes>
struct alignas(Bytes) Chunk {
  u32 words[Bytes / 4];
};
template <>
struct Chunk<2> {
  unsigned short word;
};
template <>
struct Chunk<1> {
  unsigned char word;
};

template <class T, int Count>
struct Items {
  T at[Count];
};

template <class T, int Alignment>
constexpr int items_per_chunk = Alignment * sizeof(T) < 16 ? Alignment : 16 / sizeof(T);

template <class To, class From>
INLINE To same_or_widened(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else {
    return widen(x);
  }
}

/// `source` is a multiple of `Alignment` elements. Lanes from `count` on become 0.
template <int Alignment, class To, int Width, class From>
INLINE void load_run(To (&values)[Width], const From* source, int count) {
  constexpr int items = items_per_chunk<From, Alignment>;
  if (items > 1 && count == Width) {
    UNROLL for (int lane = 0; lane < Width; lane += items) {
      const auto chunk = bit_cast<Items<From, items>>(
          load(reinterpret_cast<const Chunk<items * sizeof(From)>*>(source + lane)));
      UNROLL for (int i = 0; i < items; ++i)
        values[lane + i] = same_or_widened<To>(chunk.at[i]);
    }
  } else {
    UNROLL for (int lane = 0; lane < Width; ++lane)
      values[lane] = lane < count ? same_or_widened<To>(load(source + lane)) : To{};
  }
}

template <int Alignment, class T, int Width>
INLINE void store_run(T* target, const T (&values)[Width], int count) {
  constexpr int items = items_per_chunk<T, Alignment>;
  using Whole = Chunk<items * sizeof(T)>;
  if (items > 1 && count == Width) {
    UNROLL for (int lane = 0; lane < Width; lane += items) {
      Items<T, items> chunk;
      UNROLL for (int i = 0; i < items; ++i)
        chunk.at[i] = values[lane + i];
      store(reinterpret_cast<Whole*>(target + lane), bit_cast<Whole>(chunk));
    }
  } else {
    UNROLL for (int lane = 0; lane < Width; ++lane) {
      if (lane < count) store(target + lane, values[lane]);
    }
  }
}

template <class To, int Width, class From>
INLINE void narrow_run(To (&values)[Width], const From (&wide)[Width]) {
  UNROLL for (int lane = 0; lane < Width; ++lane)
    values[lane] = narrow<To>(wide[lane]);
}
