(** * Extraction to OCaml, for comparison with the Python

    Naturals become OCaml's 63-bit integers, and arithmetic fails rather than wrap around.
    No theorem depends on this file. *)

From Coq Require Import Extraction ExtrOcamlBasic ExtrOcamlNatInt.
From KNN Require Import Determined Embedding Cosine Margin Poisoning Separation.

(** Left alone, these would count in unary or overflow in silence. *)
Extract Constant Init.Nat.add => "Natural.add".
Extract Constant Init.Nat.mul => "Natural.mul".
Extract Constant Init.Nat.sub => "fun a b -> Int.max 0 (a - b)".
Extract Constant Nat.add => "Natural.add".
Extract Constant Nat.mul => "Natural.mul".
Extract Constant Nat.sub => "fun a b -> Int.max 0 (a - b)".
Extract Constant Nat.max => "Int.max".
Extract Constant Nat.min => "Int.min".
Extract Constant Nat.leb => "fun (a : int) b -> a <= b".

(** The standard library builds its maps from modules that mix code and proofs. *)
Set Warnings "-extraction-opaque-accessed".

Extraction "driver/knn.ml"
  manhattan_dist sq_euclidean_dist chebyshev_dist hamming_dist bb_split closest_edge_point
  quick_select build_kdtree contents insert_bounded peek_max pq_to_list
  knn_search knn_search_near_first from_items lookup_labels plurality classify
  is_nearest_set is_vote nearest_rows kth_distance is_forced is_determined
  exact_manhattan exact_sq_euclidean exact_chebyshev exact_hamming Qreduction.Qred
  rank nearest_by_key is_determined_by_key
  dot cosine_key cosine_within cosine_nearest_rows cosine_is_determined
  margin_certifies within_margin within_sq_margin vote_lead is_separated is_matching.
