#include "tests/gen/fused_cases.h"

#include <fmt/format.h>

namespace kprof::gen {
namespace {

constexpr const char* by_rows = "finishes each row";
constexpr const char* streams = "never stores the scores.";
constexpr const char* skips = "skips the blocks";
constexpr const char* shares = "share an operand";

std::vector<FusedCase> row_cases() {
  return {
      {{"softmax", "softmax outer=3,7,n=197"}, 1, by_rows},
      {{"softmax_of_one_row", "softmax outer=1,n=4100,dtype=bf16"}, 1, by_rows},
      {{"softmax_of_short_rows", "softmax outer=9,n=10"}, 1, by_rows},
      {{"rms_norm", "rms_norm outer=9,n=256,dtype=f16"}, 1, by_rows},
      {{"layer_norm", "layer_norm outer=2,5,n=77"}, 1, by_rows},
      {{"masked_log_softmax", R"(
         input X: f32[2, 3, 20, 50]  input Mask: u8[2, 50]
         stage A[b in 2, h in 3, i in 20, j in 50]: f32 = X[b, h, i, j] / 3 if Mask[b, j] > 1 or j < i else -inf
         stage M[b in 2, h in 3, i in 20, one in 1]: f32 = max(A[b, h, i, j] for j in 50)
         stage L[b in 2, h in 3, i in 20]: f32 = log(sum(exp(A[b, h, i, j] - M[b, h, i, 0]) for j in 50))
         output Y[b in 2, h in 3, i in 20, j in 50]: f32 = A[b, h, i, j] - M[b, h, i, 0] - L[b, h, i]
         )"},
       1,
       by_rows},
      {{"residual_and_norm", R"(
         input X: bf16[6, 96]  input R: bf16[6, 96]  input W: f32[96]
         output H[i in 6, j in 96]: bf16 = X[i, j] + R[i, j]
         stage Mean[i in 6]: f32 = sum(H[i, j] for j in 96) / 96
         stage Square[i in 6]: f32 = sum(H[i, j] * H[i, j] for j in 96) / 96
         output Scale[i in 6]: f32 = 1 / sqrt(Square[i] - Mean[i] * Mean[i] + 1)
         output Y[i in 6, j in 96]: f16 = (H[i, j] - Mean[i]) * Scale[i] * W[j]
         )"},
       1,
       by_rows},
      {{"norm_in_place", R"(
         input X: f32[5, 70]  input R: f32[5, 70]
         update R[i in 5, j in 70] = X[i, j] + R[i, j]
         stage S[i in 5]: f32 = sum(R[i, j] * R[i, j] for j in 70)
         update X[i in 5, j in 70] = R[i, j] / sqrt(S[i] + 1)
         )"},
       1,
       by_rows},
      {{"group_norm", R"(
         input X: f32[2, 12, 5, 8]  input W: f32[12]
         stage Mean[n in 2, g in 3]: f32 = sum(X[n, 4 * g + c, y, x] for c in 4, y in 5, x in 8) / 160
         output Y[n in 2, c in 12, y in 5, x in 8]: f32 = (X[n, c, y, x] - Mean[n, c // 4]) * W[c]
         )"},
       1,
       by_rows},
      {{"quantising_rows", R"(
         input X: f16[7, 128]
         output Scale[i in 7, g in 2]: f32 = max(abs(X[i, 64 * g + j]) for j in 64) / 448
         output Y[i in 7, j in 128]: f8e4m3 = X[i, j] / Scale[i, j // 64]
         )"},
       1,
       by_rows},
      {{"cross_entropy", R"(
         input X: f32[6, 300]  input Label: i32[6]
         stage M[i in 6]: f32 = max(X[i, j] for j in 300)
         output Loss[i in 6]: f32 = log(sum(exp(X[i, j] - M[i]) for j in 300)) + M[i] - X[i, Label[i]]
         )"},
       1,
       by_rows},
      {{"softmax_down_columns", R"(
         input X: f32[40, 33]
         stage T[j in 33]: f32 = sum(exp(X[i, j]) for i in 40)
         output Y[i in 40, j in 33]: f32 = exp(X[i, j]) / T[j]
         )"},
       2,
       "not neighbours in memory"},
      {{"reading_another_row", R"(
         input X: f32[8, 40]
         stage S[i in 8]: f32 = sum(X[i, j] for j in 40)
         output Y[i in 8, j in 40]: f32 = X[i, j] - S[7 - i]
         )"},
       2,
       "reads S in other rows"},
      {{"overwriting_another_row", R"(
         input X: f32[8, 40]
         stage S[i in 8]: f32 = sum(X[7 - i, j] for j in 40)
         update X[i in 8, j in 40] = X[i, j] - S[i]
         )"},
       2,
       "overwrites what S reads elsewhere"},
      {{"halves_by_a_condition", R"(
         input X: f32[5, 48]
         output Y[i in 5, c in 48]: f32 = X[i, c] + (-X[i, c + 16] if c < 32 else X[i, c - 32]) + (1 if c >= 8 else 0)
         )"}},
      {{"gated", "gated outer=5,n=100,dtype=bf16"}},
      {{"rotary", "rotary batch=2,heads=3,seq=9,d=32,start=1000"}},
      {{"rotary_interleaved", "rotary batch=1,heads=2,seq=5,d=20,interleaved=1,tables=1,dtype=f16"}},
  };
}

std::vector<FusedCase> product_cases() {
  return {
      {{"swiglu", "swiglu outer=2,9,n=45,k=70"}, 1, shares},
      {{"swiglu_of_one_row", "swiglu outer=1,n=64,k=96,act=gelu,dtype=f16"}, 1, shares},
      {{"three_products_with_biases", R"(
         input X: f32[9, 33]  input W: f32[33, 42]  input V: f32[21, 33]  input B: f32[21]
         stage A[i in 9, j in 21]: f32 = sum(W[l, j] * X[i, l] for l in 33) + B[j]
         stage C[i in 9, j in 21]: f32 = sum(X[i, r] * W[r, 21 + j] for r in 33)
         stage D[i in 9, j in 21]: f32 = sum(X[i, l] * V[j, l] for l in 33)
         output Y[i in 9, j in 21]: f32 = relu(A[i, j]) * C[i, j] - D[i, j]
         )"},
       1,
       "3 products share"},
      {{"gate_and_up_in_one_weight", R"(
         input X: f32[9, 33]  input W: f32[40, 33] @constant  input B: f32[40]
         stage H[i in 9, c in 40]: f32 = sum(X[i, l] * W[c, l] for l in 33) + B[c]
         output Y[i in 9, j in 20]: f32 = silu(H[i, j]) * H[i, 20 + j]
         )"},
       1,
       shares},
      {{"queries_keys_and_values", R"(
         input X: f16[2, 9, 40]  input Wq: f16[48, 40] @constant  input Wk: f16[21, 40] @constant
         input Wv: f16[40, 16] @constant  input B: f32[21]
         output Q[b in 2, h in 3, s in 9, d in 16]: f16 = sum(X[b, s, l] * Wq[16 * h + d, l] for l in 40) / 4
         output K[b in 2, s in 9, j in 21]: f32 = sum(Wk[j, l] * X[b, s, l] for l in 40) + B[j]
         output V[i in 18, j in 16]: bf16 = sum(X[i // 9, i % 9, l] * Wv[l, j] for l in 40)
         )"},
       1,
       "3 products share"},
      {{"projections_of_weights_that_change", R"(
         input X: f32[9, 33]  input G: f32[20, 33]  input U: f32[24, 33]
         output A[i in 9, j in 20]: f32 = sum(X[i, l] * G[j, l] for l in 33)
         output B[i in 9, j in 24]: f32 = sum(X[i, l] * U[j, l] for l in 33)
         )"},
       2,
       "not all @constant"},
      {{"a_product_that_is_an_output", R"(
         input X: f32[9, 33]  input G: f32[20, 33]  input U: f32[20, 33]
         output A[i in 9, j in 20]: f32 = sum(X[i, l] * G[j, l] for l in 33)
         output Y[i in 9, j in 20]: f32 = A[i, j] * sum(X[i, l] * U[j, l] for l in 33)
         )"},
       2,
       "A must be stored"},
  };
}

/// Two heads of 37 queries and 53 keys, with `rest` after their products S.
std::string attention_with(std::string_view rest, std::string_view type = "f32") {
  return fmt::format(R"(
      input Q: {0}[2, 37, 24]  input K: {0}[2, 53, 24]  input V: {0}[2, 53, 20]
      stage S[h in 2, i in 37, j in 53]: f32 = sum(Q[h, i, l] * K[h, j, l] for l in 24)
      {1}
      )",
                     type, rest);
}

/// The same, with the usual softmax of these scores.
std::string attention_of(std::string_view score, std::string_view inputs = "") {
  return attention_with(fmt::format(R"({}
      stage A[h in 2, i in 37, j in 53]: f32 = {}
      stage M[h in 2, i in 37]: f32 = max(A[h, i, j] for j in 53)
      stage E[h in 2, i in 37, j in 53]: f32 = exp(A[h, i, j] - M[h, i])
      stage T[h in 2, i in 37]: f32 = sum(E[h, i, j] for j in 53)
      output O[h in 2, i in 37, e in 20]: f32 = sum(E[h, i, j] / T[h, i] * V[h, j, e] for j in 53))",
                                    inputs, score));
}

std::vector<FusedCase> attention_cases() {
  return {
      {{"attention", "attention batch=2,heads=2,queries=50,keys=210,d=32"}, 1, streams},
      {{"causal_attention", "attention batch=1,heads=4,kv_heads=2,queries=130,d=64,causal=1,dtype=f16"},
       1,
       skips},
      {{"windowed_attention",
        "attention batch=1,heads=2,queries=150,d=20,dv=12,causal=1,window=30,layout=bshd,dtype=bf16"},
       1,
       skips},
      {{"decoding_attention", "attention batch=2,heads=4,kv_heads=1,queries=1,keys=300,d=16,causal=1"},
       1,
       streams},
      {{"attention_with_rows_without_keys",
        "attention batch=1,heads=1,queries=90,keys=20,d=16,causal=1,dtype=f16"},
       1,
       skips},
      {{"added_mask", attention_of("(S[h, i, j] + (-inf if j > i else 0)) / sqrt(24)")}, 1, skips},
      {{"blocks_on_the_diagonal", attention_of("S[h, i, j] if i // 8 == j // 8 else -inf")}, 1, skips},
      {{"window_on_both_sides",
        attention_of("S[h, i, j] - 0.5 * h * abs(i - j) if abs(i - j) <= 5 else -inf")},
       1,
       skips},
      {{"sinks_and_a_window", attention_of("S[h, i, j] if j <= i and (j < 2 or i - j < 6) else -inf")},
       1,
       "Part of its mask"},
      {{"lengths_from_data", attention_of("S[h, i, j] if j < Length[h] else -inf", "input Length: i32[2]")},
       1,
       skips},
      {{"mask_from_data", attention_of("9 * tanh(S[h, i, j] / 9) + Bias[h, i, j] if Keep[i, j] > 0 else -inf",
                                       "input Keep: i8[37, 53]  input Bias: f16[2, 37, 53]")},
       1,
       "tested key by key"},
      {{"bias_by_distance",
        attention_of("S[h, i, j] + Bias[i - j] if j <= i else -inf", "input Bias: f32[37]")},
       1,
       skips},
      {{"divided_afterwards", attention_with(R"(
         stage M[h in 2, i in 37]: f32 = max(S[h, i, j] for j in 53)
         stage T[h in 2, i in 37]: f32 = sum(exp(0.25 * (S[h, i, j] - M[h, i])) for j in 53)
         stage U[h in 2, i in 37, e in 20]: f32 = sum(V[h, j, e] * exp(0.25 * (S[h, i, j] - M[h, i])) for j in 53)
         output O[h in 2, i in 37, e in 20]: f16 = U[h, i, e] / (T[h, i] + exp(-M[h, i])))",
                                             "f16")},
       1,
       streams},
      {{"with_its_log_sum", attention_with(R"(
         stage M[h in 2, i in 37]: f32 = max(S[h, i, j] for j in 53)
         output L[h in 2, i in 37]: f32 = M[h, i] + log(sum(exp(S[h, i, j] - M[h, i]) for j in 53))
         output O[i in 37, c in 40]: f32 =
             sum(exp(S[c // 20, i, j] - L[c // 20, i]) * V[c // 20, j, c % 20] for j in 53))")},
       1,
       streams},
      {{"masked_after_the_exp", attention_with(R"(
         stage E[h in 2, i in 37, j in 53]: f32 = exp(S[h, i, j] / 8) if j < i - 3 else 0
         stage T[h in 2, i in 37]: f32 = sum(E[h, i, j] for j in 53)
         output O[h in 2, i in 37, e in 20]: f32 =
             sum((E[h, i, j] / T[h, i] if T[h, i] > 0 else 0) * V[h, j, e] for j in 53))")},
       1,
       skips},
      {{"rows_that_a_condition_protects", attention_with(R"(
         input B: f32[17, 53]  input Keep: i32[37]
         stage E[h in 2, i in 37, j in 53]: f32 =
             ((exp(S[h, i, j] / 8 + B[i - 20, j]) if Keep[i - j] > 0 else 0) if j <= i else 0) if i >= 20 else 0
         stage T[h in 2, i in 37]: f32 = sum(E[h, i, j] for j in 53) + 1
         output O[h in 2, i in 37, e in 20]: f32 = sum(E[h, i, j] / T[h, i] * V[h, j, e] for j in 53))")},
       1,
       skips},
      {{"a_guard_under_the_mask",
        attention_of("S[h, i, j] + Bias[j * j // 40] if j <= i else -inf", "input Bias: f32[33]")},
       1,
       skips},
      {{"values_beyond_a_length", attention_with(R"(
         stage T[h in 2, i in 37]: f32 = sum(exp(S[h, i, j] / 8) if j < 9 + h else 0 for j in 53)
         output O[h in 2, i in 37, e in 20]: f32 =
             sum(exp(S[h, i, j] / 8) / T[h, i] * (V[h, j, e] / (9 + h - j)) if j < 9 + h else 0 for j in 53))")},
       1,
       skips},
      {{"a_huge_number_for_a_mask", attention_with(R"(
         stage A[h in 2, i in 37, j in 53]: f32 = S[h, i, j] if j < i - 2 else -1e30
         stage M[h in 2, i in 37]: f32 = max(A[h, i, j] for j in 53)
         stage T[h in 2, i in 37]: f32 = sum(exp((A[h, i, j] - M[h, i]) * 0.1) for j in 53)
         output O[h in 2, i in 37, e in 20]: f32 = sum(exp((A[h, i, j] - M[h, i]) * 0.1) / T[h, i] * V[h, j, e] for j in 53))")},
       1,
       streams},
      {{"old_and_new_keys", R"(
         input Q: f32[9, 16]  input K: f32[12, 16]  input V: f32[12, 16]  input NewK: f32[9, 16]  input NewV: f32[9, 16]
         stage E[i in 9, j in 21]: f32 = exp(sum(Q[i, l] * (K[j, l] if j < 12 else NewK[j - 12, l]) for l in 16) / 8)
         stage T[i in 9]: f32 = sum(E[i, j] for j in 21)
         output O[i in 9, e in 16]: f32 = sum(E[i, j] / T[i] * (V[j, e] if j < 12 else NewV[j - 12, e]) for j in 21)
         )"},
       1,
       streams},
      {{"weights_that_are_an_output", attention_with(R"(
         stage T[h in 2, i in 37]: f32 = sum(exp(S[h, i, j] / 8) for j in 53)
         output P[h in 2, i in 37, j in 53]: f32 = exp(S[h, i, j] / 8) / T[h, i]
         output O[h in 2, i in 37, e in 20]: f32 = sum(P[h, i, j] * V[h, j, e] for j in 53))")},
       3,
       "P must be stored"},
      {{"dropout", attention_with(R"(
         input Kept: f32[2, 37, 53]
         stage T[h in 2, i in 37]: f32 = sum(exp(S[h, i, j] / 8) for j in 53)
         output O[h in 2, i in 37, e in 20]: f32 =
             sum(exp(S[h, i, j] / 8) / T[h, i] * Kept[h, i, j] * V[h, j, e] for j in 53))")},
       3,
       "as by dropout"},
  };
}

/// 3 rows of 96 by 40 columns of `weight`. Its first kernel may only widen the rows.
std::string product_with(std::string_view inputs, std::string_view weight, std::string_view type = "f32") {
  return fmt::format(
      "input X: {0}[3, 96]  input S: {0}[40, 3] @constant  {1}\n"
      "output Y[i in 3, j in 40]: {0} = sum(X[i, l] * {2} for l in 96)\n",
      type, inputs, weight);
}

std::vector<FusedCase> low_bit_cases() {
  return {
      {{"int4", "quantized_matmul outer=1,n=70,k=256,dtype=f16"}, 1, "codes of 4 bits"},
      {{"int4_with_zero_points", "quantized_matmul outer=7,n=33,k=200,group=32,zeros=1,bias=1"},
       1,
       "codes of 4 bits"},
      {{"int4_with_many_rows", "quantized_matmul outer=103,n=150,k=400,group=48,zeros=1,dtype=bf16"},
       1,
       "codes of 4 bits"},
      {{"nf4_with_many_rows", "quantized_matmul outer=19,n=40,k=576,format=nf4,group=64"},
       1,
       "codes of 4 bits"},
      {{"int2", "quantized_matmul outer=2,8,n=48,k=128,format=int2,group=64,dtype=bf16"},
       1,
       "codes of 2 bits"},
      {{"int8", "quantized_matmul outer=3,n=20,k=100,format=int8,group=4096,dtype=f16"},
       1,
       "codes of 8 bits"},
      {{"nf4", "quantized_matmul outer=2,n=64,k=192,format=nf4,group=64,dtype=bf16"}, 1, "codes of 4 bits"},
      {{"fp4", "quantized_matmul outer=5,n=17,k=64,format=fp4,group=16"}, 1, "codes of 4 bits"},
      {{"nibbles_by_division",
        product_with("input Q: i8[40, 48] @constant",
                     "(f32(Q[j, l // 2] // 16 if l % 2 == 1 else Q[j, l // 2] % 16 - 8) * S[j, l // 32])")},
       1,
       "codes of 4 bits"},
      {{"words_and_packed_zeros", product_with("input Q: u32[12, 40] @constant  input Z: i32[3, 5] @constant",
                                               "f16((i32(Q[l // 8, j] >> 4 * (l % 8) & 0xF) - (Z[l // 32, j "
                                               "// 8] >> 4 * (j % 8) & 15)) * S[j, l // 32])",
                                               "f16")},
       1,
       "codes of 4 bits"},
      {{"a_table_of_levels",
        product_with("input Q: u8[40, 48] @constant  input Levels: f32[16]",
                     "Levels[Q[j, l // 2] >> 4 if l % 2 == 0 else Q[j, l // 2] & 15] * S[j, l // 32]")},
       1,
       "codes of 4 bits"},
      {{"ternary_with_a_minimum",
        product_with("input Q: u8[40, 96] @constant", "((Q[j, l] % 3 + 5) * S[j, l // 32] + S[j, 0])")},
       1,
       "codes of 2 bits"},
      {{"unsigned_codes_that_wrap",
        product_with("input Q: u32[40, 12] @constant  input Z: u8[40] @constant",
                     "((Q[j, l // 8] >> 4 * (l % 8) & 15) - Z[j]) * S[j, l // 32]")},
       1,
       "codes of 4 bits"},
      {{"scales_across_rows", product_with("input Q: i8[40, 96] @constant  input Outer: f32[4] @constant",
                                           "Q[j, l] * S[j, l // 32] * Outer[(96 * j + l) // 1024]")},
       1,
       "codes of 8 bits"},
      {{"a_ragged_depth_without_code_0", R"(
         input X: f32[3, 40]  input Q: u8[20, 40] @constant
         output Y[i in 3, j in 20]: f32 = sum(X[i, l] * (1 / ((Q[j, l] & 7) + 1)) for l in 40)
         )"},
       1,
       "codes of 4 bits"},
      {{"weights_that_change", product_with("input Q: i8[40, 96]", "(Q[j, l] * S[j, l // 32])")},
       1,
       "not @constant"},
      {{"low_bit_swiglu", R"(
         input X: f32[4, 64]  input G: u8[24, 32] @constant  input U: u8[24, 32] @constant  input S: f32[2, 24] @constant
         def weight(byte, l, scale) = ((byte >> 4 * (l % 2) & 15) - 8) * scale
         stage A[i in 4, j in 24]: f32 = sum(X[i, l] * weight(G[j, l // 2], l, S[0, j]) for l in 64)
         output Y[i in 4, j in 24]: f32 = silu(A[i, j]) * sum(X[i, l] * weight(U[j, l // 2], l, S[1, j]) for l in 64)
         )"},
       1,
       "codes of 4 bits"},
  };
}

}  // namespace

std::vector<FusedCase> fused_cases() {
  std::vector<FusedCase> cases;
  for (const auto& some : {row_cases(), product_cases(), attention_cases(), low_bit_cases()})
    append(cases, some);
  return cases;
}

std::string draw_fused_op(std::mt19937& random) {
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  const auto one_of = [&](std::initializer_list<std::string_view> words) {
    return words.begin()[random() % words.size()];
  };
  const auto size = [&](int most) {
    return between(0, 1) == 0 ? between(1, most) : 16 * between(1, most / 16);
  };
  const std::string_view op = one_of({"softmax", "rms_norm", "layer_norm", "swiglu", "rotary", "attention",
                                      "attention", "quantized_matmul", "quantized_matmul"});
  std::string text = fmt::format("{} dtype={}", op, one_of({"f32", "f16", "bf16"}));
  const auto add = [&](std::string_view name, const auto& value) {
    text += fmt::format(",{}={}", name, value);
  };
  if (op == "attention") {
    const int kv_heads = between(1, 2);
    add("batch", between(1, 2));
    add("kv_heads", kv_heads);
    add("heads", kv_heads * between(1, 3));
    add("queries", between(0, 3) == 0 ? 1 : size(90));
    add("keys", size(220));
    for (const char* name : {"d", "dv"}) add(name, size(64));
    add("causal", between(0, 1));
    add("window", between(0, 1) * size(60));
    add("align", one_of({"end", "start"}));
    add("layout", one_of({"bhsd", "bshd"}));
  } else if (op == "rotary") {
    for (const char* name : {"batch", "heads", "seq"}) add(name, between(1, 5));
    add("d", 2 * size(48));
    for (const char* name : {"interleaved", "tables"}) add(name, between(0, 1));
  } else {
    add("outer", between(1, 20));
    add("n", size(op == "swiglu" || op == "quantized_matmul" ? 100 : 1200));
  }
  if (op == "swiglu") add("k", size(200));
  if (op == "quantized_matmul") {
    const std::string_view format = one_of({"int4", "int4", "int2", "int8", "nf4", "fp4"});
    add("k", 4 * size(100));
    add("format", format);
    add("group", one_of({"16", "32", "48", "128", "1024"}));
    add("zeros", format.starts_with("int") ? between(0, 1) : 0);
    add("bias", between(0, 1));
  }
  return text;
}

}  // namespace kprof::gen
