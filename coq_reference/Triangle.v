(** * The triangle inequality, and its form for squared distances *)

From Coq Require Import ZArith.
From KNN Require Export Distance.

(** What the robustness theorems ask of a distance between points of length [k]. *)
Definition IsMetric (k : nat) (D : dist_metric) : Prop :=
  (forall u v, D u v = D v u) /\
  forall u v w, length u = k -> length v = k -> length w = k -> D u w <= D u v + D v w.

Lemma abs_diff_comm a b : abs_diff a b = abs_diff b a.
Proof. apply Nat.add_comm. Qed.

Lemma abs_diff_triangle a b c : abs_diff a c <= abs_diff a b + abs_diff b c.
Proof. unfold abs_diff. lia. Qed.

Lemma manhattan_is_metric k : IsMetric k manhattan_dist.
Proof.
  split; [induction u; intros []; simpl; auto using abs_diff_comm |].
  induction k as [| k IH]; intros [| a u] [| b v] [| c w]; try easy.
  intros [= Hu] [= Hv] [= Hw]. simpl.
  specialize (IH u v w Hu Hv Hw). pose proof (abs_diff_triangle a b c). lia.
Qed.

Lemma chebyshev_is_metric k : IsMetric k chebyshev_dist.
Proof.
  split; [induction u; intros []; simpl; auto using abs_diff_comm |].
  induction k as [| k IH]; intros [| a u] [| b v] [| c w]; try easy.
  intros [= Hu] [= Hv] [= Hw]. simpl.
  specialize (IH u v w Hu Hv Hw). pose proof (abs_diff_triangle a b c). lia.
Qed.

Lemma sq_euclidean_comm : forall u v, sq_euclidean_dist u v = sq_euclidean_dist v u.
Proof. induction u as [| a u IH]; intros [| b v]; simpl; auto. now rewrite IH, abs_diff_comm. Qed.

(** The difference of the two sides is the square of s p - t q. *)
Lemma weighted_square s t p q :
  s * t * ((p + q) * (p + q)) <= (s + t) * (s * (p * p) + t * (q * q)).
Proof. pose proof (Z.square_nonneg (Z.of_nat (s * p) - Z.of_nat (t * q))). lia. Qed.

(** Euclid's triangle inequality without square roots, which would need the real numbers
    and their axioms. It is tight when s : t is the ratio of the second leg to the first. *)
Lemma sq_euclidean_triangle s t : forall k u v w, length u = k -> length v = k -> length w = k ->
  s * t * sq_euclidean_dist u w <=
  (s + t) * (s * sq_euclidean_dist u v + t * sq_euclidean_dist v w).
Proof.
  (* Idea: the inequality holds on each axis, by [weighted_square], and it is linear in the squares,
     so the axes add up. *)
  induction k as [| k IH]; intros [| a u] [| b v] [| c w]; try easy; [simpl; lia |].
  intros [= Hu] [= Hv] [= Hw]. simpl.
  specialize (IH u v w Hu Hv Hw). pose proof (abs_diff_triangle a b c) as H.
  apply Nat.square_le_mono, (Nat.mul_le_mono_l _ _ (s * t)) in H.
  pose proof (weighted_square s t (abs_diff a b) (abs_diff b c)). lia.
Qed.

Lemma sq_euclidean_legs s t k u v w first second : length u = k -> length v = k -> length w = k ->
  sq_euclidean_dist u v <= first -> sq_euclidean_dist v w <= second ->
  s * t * sq_euclidean_dist u w <= (s + t) * (s * first + t * second).
Proof.
  intros Hu Hv Hw ? ?. rewrite (sq_euclidean_triangle s t k u v w Hu Hv Hw).
  auto using Nat.mul_le_mono_l, Nat.add_le_mono.
Qed.

(** A leg of at most [t] and a leg below [s] reach less than [t + s]. *)
Lemma sq_euclidean_two_legs k u v w t s : length u = k -> length v = k -> length w = k ->
  sq_euclidean_dist u v <= t * t -> sq_euclidean_dist v w < s * s ->
  sq_euclidean_dist u w < (t + s) * (t + s).
Proof.
  intros Hu Hv Hw Ht Hs. destruct t as [| t].
  - (* The first leg is 0, and the best ratio infinite. Between naturals a large one will do. *)
    pose proof (sq_euclidean_legs (s * s) 1 k u v w _ _ Hu Hv Hw Ht (le_n _)) as H.
    change (0 + s) with s. revert H Hs. generalize (s * s). nia.
  - pose proof (sq_euclidean_legs s (S t) k u v w _ _ Hu Hv Hw Ht (le_n _)) as H.
    apply (Nat.mul_lt_mono_pos_l ((s + S t) * S t)) in Hs; [| lia].
    apply Nat.nle_gt. intros Hfar%(Nat.mul_le_mono_l _ _ (s * S t)). lia.
Qed.
