(** * From floats and decimals to the naturals *)

From Coq Require Import QArith Qabs Qminmax.
From KNN Require Export Distance.
Local Open Scope Q_scope.

(** The distances between points with rational coordinates, without rounding. *)
Fixpoint exact_manhattan (v w : list Q) : Q :=
  match v, w with
  | a :: v', b :: w' => Qabs (a - b) + exact_manhattan v' w'
  | _, _ => 0
  end.

Fixpoint exact_sq_euclidean (v w : list Q) : Q :=
  match v, w with
  | a :: v', b :: w' => Qabs (a - b) * Qabs (a - b) + exact_sq_euclidean v' w'
  | _, _ => 0
  end.

Fixpoint exact_chebyshev (v w : list Q) : Q :=
  match v, w with
  | a :: v', b :: w' => Qmax (Qabs (a - b)) (exact_chebyshev v' w')
  | _, _ => 0
  end.

Fixpoint exact_hamming (v w : list Q) : Q :=
  match v, w with
  | a :: v', b :: w' => (if Qeq_bool a b then 0 else 1) + exact_hamming v' w'
  | _, _ => 0
  end.

Notation rational n := (inject_Z (Z.of_nat n)).

(** [u] is [x] times [scale], plus an offset for each axis, and consists of naturals.
    For floats [scale] is a power of two, and for decimals a power of ten. *)
Inductive Embeds (scale : Q) : list Q -> list Q -> datapt -> Prop :=
| EmbedsNil : Embeds scale [] [] []
| EmbedsCons offset offsets a x n u :
    rational n == scale * a + offset -> Embeds scale offsets x u ->
    Embeds scale (offset :: offsets) (a :: x) (n :: u).

(** Embedding multiplies the distance by [factor]. *)
Definition Scales (scale factor : Q) (exact : list Q -> list Q -> Q) (D : dist_metric) : Prop :=
  forall offsets x u, Embeds scale offsets x u -> forall y v, Embeds scale offsets y v ->
  rational (D u v) == factor * exact x y.

(** Comparing two distances gives the same answer before and after embedding. *)
Definition KeepsOrder (exact : list Q -> list Q -> Q) (D : dist_metric) : Prop :=
  forall scale offsets q x y q' x' y', 0 < scale ->
  Embeds scale offsets q q' -> Embeds scale offsets x x' -> Embeds scale offsets y y' ->
  exact q x <= exact q y <-> (D q' x' <= D q' y')%nat.

Lemma scaling_keeps_order exact D :
  (forall scale, 0 < scale -> exists factor, 0 < factor /\ Scales scale factor exact D) ->
  KeepsOrder exact D.
Proof.
  intros H scale offsets q x y q' x' y' (factor & Hpos & Hscales)%H Hq Hx Hy.
  rewrite Nat2Z.inj_le, Zle_Qle, (Hscales _ _ _ Hq _ _ Hx), (Hscales _ _ _ Hq _ _ Hy).
  symmetry. now apply Qmult_le_l.
Qed.

Lemma gap_scales scale offset a b m n : 0 < scale ->
  rational m == scale * a + offset -> rational n == scale * b + offset ->
  rational (abs_diff m n) == scale * Qabs (a - b).
Proof.
  intros Hpos%Qlt_le_weak Hm Hn. rewrite <- (Qabs_pos scale Hpos), <- Qabs_Qmult.
  setoid_replace (scale * (a - b)) with (rational m - rational n) by (rewrite Hm, Hn; ring).
  unfold Qeq, abs_diff. simpl. lia.
Qed.

(** Shifting and scaling keeps the order of Manhattan distances. *)
Theorem embedding_keeps_manhattan_order : KeepsOrder exact_manhattan manhattan_dist.
Proof.
  apply scaling_keeps_order. intros scale Hpos. exists scale. split; [easy |].
  induction 1 as [| ? ? ? ? ? ? ? ? IH]; inversion_clear 1;
    cbn [manhattan_dist exact_manhattan]; [now rewrite Qmult_0_r |].
  rewrite Nat2Z.inj_add, inject_Z_plus, IH, gap_scales by eassumption. ring.
Qed.

(** Shifting and scaling keeps the order of Euclidean distances, which is that of their squares. *)
Theorem embedding_keeps_sq_euclidean_order : KeepsOrder exact_sq_euclidean sq_euclidean_dist.
Proof.
  (* Idea: the shift cancels in each gap, so the squared distance is multiplied by the square of the
     scale. *)
  (* It is enough to name a positive factor, and to show that it scales every distance. *)
  apply scaling_keeps_order. intros scale Hpos. exists (scale * scale).
  split; [now apply Qmult_lt_0_compat |].
  (* Use induction on the first point's embedding. Empty points are at distance 0. *)
  induction 1 as [| ? ? ? ? ? ? ? ? IH]; inversion_clear 1;
    cbn [sq_euclidean_dist exact_sq_euclidean]; [now rewrite Qmult_0_r |].
  (* [gap_scales] rewrites the first axis, and [IH] the others. *)
  rewrite Nat2Z.inj_add, Nat2Z.inj_mul, inject_Z_plus, inject_Z_mult, IH, gap_scales by eassumption.
  (* The two sides are the same polynomial. *)
  ring.
Qed.

Lemma max_scales scale a b m n : 0 < scale ->
  rational m == scale * a -> rational n == scale * b ->
  rational (Nat.max m n) == scale * Qmax a b.
Proof.
  intros Hpos Hm Hn. destruct (Nat.le_ge_cases m n) as [Hle | Hle];
    [rewrite Nat.max_r, Q.max_r | rewrite Nat.max_l, Q.max_l]; auto;
    now rewrite <- (Qmult_le_l _ _ _ Hpos), <- Hm, <- Hn, <- Zle_Qle, <- Nat2Z.inj_le.
Qed.

(** Shifting and scaling keeps the order of Chebyshev distances. *)
Theorem embedding_keeps_chebyshev_order : KeepsOrder exact_chebyshev chebyshev_dist.
Proof.
  apply scaling_keeps_order. intros scale Hpos. exists scale. split; [easy |].
  induction 1; inversion_clear 1; cbn [chebyshev_dist exact_chebyshev]; [now rewrite Qmult_0_r |].
  eauto using max_scales, gap_scales.
Qed.

Lemma difference_stays scale offset a b m n : 0 < scale ->
  rational m == scale * a + offset -> rational n == scale * b + offset ->
  rational (Nat.min (abs_diff m n) 1) == if Qeq_bool a b then 0 else 1.
Proof.
  intros Hpos Hm Hn.
  assert (Hsame : a == b <-> rational m == rational n).
  { rewrite Hm, Hn, Qplus_inj_r, Qmult_inj_l; [easy | now apply Qnot_eq_sym, Qlt_not_eq]. }
  rewrite <- Qeq_bool_iff, inject_Z_injective in Hsame. unfold abs_diff.
  destruct (Qeq_bool a b); apply inject_Z_injective; lia.
Qed.

(** Shifting and scaling keeps the order of Hamming distances. *)
Theorem embedding_keeps_hamming_order : KeepsOrder exact_hamming hamming_dist.
Proof.
  apply scaling_keeps_order. intros scale Hpos. exists 1. split; [easy |].
  induction 1 as [| ? ? ? ? ? ? ? ? IH]; inversion_clear 1; cbn [hamming_dist exact_hamming]; [easy |].
  rewrite Nat2Z.inj_add, inject_Z_plus, IH, difference_stays by eassumption. ring.
Qed.

Example floats_embed : Embeds 4 [3; 0] [-3 # 4; 5 # 2] [0; 10]%nat.
Proof. repeat constructor. Qed.
