(** * Extraction to OCaml, for comparison with the Python

    Numbers become Zarith's integers, which have no upper limit. No theorem depends on this file. *)

From Coq Require Import Extraction ExtrOcamlBasic ExtrOcamlNatBigInt ExtrOcamlZBigInt.
From KNN Require Import Determined Embedding Merge Similarity Margin Fewest Separation.
From KNN Require Prediction Pruning VoteRadius Limbs.

(** The standard library's mapping leaves these to count in unary. *)
Extract Constant Nat.add => "Big_int_Z.add_big_int".
Extract Constant Nat.mul => "Big_int_Z.mult_big_int".
Extract Constant Nat.sub => "Big_int_Z.(fun a b -> max_big_int zero_big_int (sub_big_int a b))".
Extract Constant Nat.max => "Big_int_Z.max_big_int".
Extract Constant Nat.min => "Big_int_Z.min_big_int".
Extract Constant Nat.leb => "Big_int_Z.le_big_int".
Extract Constant BinInt.Z.of_nat => "Fun.id".

(** The standard library builds its maps from modules that mix code and proofs. *)
Set Warnings "-extraction-opaque-accessed".

Extraction "driver/knn.ml"
  manhattan_dist sq_euclidean_dist chebyshev_dist hamming_dist bb_split closest_edge_point
  quick_select build_kdtree contents insert_bounded peek_max pq_to_list
  knn_search knn_search_near_first from_items lookup_labels plurality classify
  is_nearest_set is_vote nearest_rows kth_distance is_forced is_determined
  exact_manhattan exact_sq_euclidean exact_chebyshev exact_hamming Qreduction.Qred
  rank nearest_by_key is_determined_by_key nearest_by_distance is_determined_by_distance
  entries_of first_entries summarize merge_summaries summary_is_determined
  dot cosine_key cosine_within cosine_nearest_rows cosine_is_determined
  inner_product_dist jaccard_dist
  margin_certifies within_margin within_sq_margin vote_lead fewest_removals fewest_relabelings
  is_separated is_matching.

(** The checkers, with their list operations as Coq defines them and not as Python has them. *)
Extraction "driver/checker.ml"
  BoxTree.make_index Prediction.check_prediction Pruning.check_pruning VoteRadius.check_vote_radius.

(** The model of the long accumulator. *)
Extraction "driver/limbs.ml"
  Limbs.new_accumulator Limbs.clear Limbs.add_product Limbs.normalize Limbs.top_digits
  Limbs.add_multiple Limbs.round_both_ways Limbs.MOST_ADDITIONS.
