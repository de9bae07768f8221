(** * Step 7: sums and products with nothing rounded away *)

From Flocq Require Import Plus_error Mult_error Pff2Flocq.
From KNN.floats Require Export Constants.

(** [two_sum] is that of [_runtime/simd.py], with each rounding written out. The kernels write
    [two_product] in place, with [fma]. *)
Definition two_sum (a b : R) : R * R :=
  let total := fl (a + b) in
  let b_part := fl (total - a) in
  (total, fl (fl (a - fl (total - b_part)) + fl (b - b_part))).

Definition two_product (a b : R) : R * R :=
  let product := fl (a * b) in (product, fl (a * b - product)).

(** What rounding [x] to a double loses. *)
Definition lost (x : R) : R := x - fl x.

(** [two_sum] gives the rounded sum of two doubles, and exactly what the rounding lost. *)
Theorem two_sum_exact : forall a b, Holds Double a -> Holds Double b ->
  two_sum a b = (fl (a + b), lost (a + b)).
Proof.
  intros a b Ha Hb. unfold two_sum, lost. f_equal.
  enough (H : fst (two_sum a b) + snd (two_sum a b) = a + b) by (simpl in H; lra).
  apply (TwoSum_correct (-1074) 53); try easy. intros n.
  now rewrite Z.even_opp, Z.add_1_r, Z.even_succ, <- Z.negb_even, !Bool.negb_involutive.
Qed.

Lemma lost_sum_holds a b : Holds Double a -> Holds Double b -> Holds Double (lost (a + b)).
Proof.
  intros. unfold lost. rewrite <- Ropp_minus_distr. apply holds_opp, plus_error; easy || typeclasses eauto.
Qed.

Lemma lost_product_holds a b : Holds Double a -> Holds Double b -> Multiple (-969) (a * b) ->
  Holds Double (lost (a * b)).
Proof.
  intros ? ? Hsize%multiple_not_tiny. unfold lost. rewrite <- Ropp_minus_distr.
  apply holds_opp, mult_error_FLT; try (easy || typeclasses eauto). now destruct Hsize.
Qed.

(** So does [two_product], by a fused multiply-add, if the product is a multiple of 2^-969. Those
    of gaps between rows in range are multiples of 2^-904. *)
Theorem two_product_exact : forall a b, Holds Double a -> Holds Double b ->
  Multiple (-969) (a * b) -> two_product a b = (fl (a * b), lost (a * b)).
Proof. intros. unfold two_product. f_equal. now apply rnd_exact, lost_product_holds. Qed.

Lemma lost_multiple e x : Multiple e x -> Multiple e (lost x).
Proof. unfold lost. auto with floats. Qed.

Lemma lost_small x : Multiple (lowest Double) x -> Rabs (lost x) <= 1.01 * ROUNDOFF * Rabs (fl x).
Proof. unfold lost. rewrite Rabs_minus_sym. apply (rnd_relative_to_result Double). Qed.

#[export] Hint Resolve lost_sum_holds lost_multiple : floats.
