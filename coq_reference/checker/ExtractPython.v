(** * Extraction of the checkers as a syntax tree, from which print_python.py writes Python

    No theorem depends on this file, but the Python does. Each line below names a function of
    verified_knn/spec/proved/primitives.py, and how many arguments that takes at once. *)

From Coq Require Import Extraction.
From KNN Require Import Prediction Pruning VoteRadius.

Extract Inlined Constant Init.Nat.add => "add/2".
Extract Inlined Constant Init.Nat.sub => "natural_sub/2".
Extract Inlined Constant Nat.min => "least/2".
Extract Inlined Constant Nat.eqb => "eq/2".
Extract Inlined Constant Nat.leb => "le/2".
Extract Inlined Constant Nat.ltb => "lt/2".
Extract Inlined Constant Pos.mul => "mul/2".
Extract Inlined Constant Pos.eqb => "eq/2".
Extract Inlined Constant Pos.of_nat => "to_positive/1".
Extract Inlined Constant Z.of_nat => "same/1".
Extract Inlined Constant Z.abs_nat => "absolute/1".
Extract Inlined Constant Z.to_pos => "to_positive/1".
Extract Inlined Constant Z.add => "add/2".
Extract Inlined Constant Z.sub => "sub/2".
Extract Inlined Constant Z.mul => "mul/2".
Extract Inlined Constant Z.div => "div/2".
Extract Inlined Constant Z.modulo => "modulo/2".
Extract Inlined Constant Z.pow => "power/2".
Extract Inlined Constant Z.log2 => "log2/1".
Extract Inlined Constant Z.sqrt => "sqrt/1".
Extract Inlined Constant Z.opp => "neg/1".
Extract Inlined Constant Z.abs => "absolute/1".
Extract Inlined Constant Z.min => "least/2".
Extract Inlined Constant Z.max => "greatest/2".
Extract Inlined Constant Z.eqb => "eq/2".
Extract Inlined Constant Zeq_bool => "eq/2".
Extract Inlined Constant Z.leb => "le/2".
Extract Inlined Constant Z.ltb => "lt/2".

Extract Inlined Constant fst => "first/1".
Extract Inlined Constant snd => "second/1".
Extract Inlined Constant length => "length/1".
Extract Inlined Constant app => "append/2".
Extract Inlined Constant tl => "tail/1".
Extract Inlined Constant last => "last/2".
Extract Inlined Constant nth => "nth/3".
Extract Inlined Constant firstn => "firstn/2".
Extract Inlined Constant seq => "seq/2".
Extract Inlined Constant map => "map1/2".
Extract Inlined Constant map2 => "map2/3".
Extract Inlined Constant filter => "keep/2".
Extract Inlined Constant forallb => "forall/2".
Extract Inlined Constant existsb => "exists/2".
Extract Inlined Constant fold_left => "fold_left/3".
Extract Inlined Constant fold_right => "fold_right/3".
Extract Inlined Constant list_sum => "total/1".
Extract Inlined Constant sum => "total/1".
Extract Inlined Constant maximum => "maximum/1".
Extract Inlined Constant distinct => "distinct/1".
Extract Inlined Constant count => "count/1".
Extract Inlined Constant lookup => "lookup/1".
Extract Inlined Constant group => "group/2".
Extract Inlined Constant sort_by => "sort_by/2".
Extract Inlined Constant pack => "pack/1".
Extract Inlined Constant flagged => "flagged/2".
Extract Inlined Constant above_half => "above_half/1".
Extract Inlined Constant cached => "cached/1".

Extraction Language JSON.
Extraction "checker/extracted.json"
  make_index check_prediction check_pruning check_vote_radius.
