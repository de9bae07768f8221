(** * Rounding to IEEE 754's binary32 and binary64

    These are Flocq's formats with gradual underflow, rounded to nearest with ties to even. Their
    exponents have no upper limit, so that nothing overflows is proved separately. *)

From Coq Require Export Reals Lra Lia List Permutation.
From Flocq Require Export Core.
From Flocq Require Import Relative Plus_error.
Export ListNotations.
Open Scope R_scope.

(** [two e] is 2 to the power [e]. *)
Notation two := (bpow radix2).

Inductive format := Single | Double.

Definition precision (F : format) : Z := match F with Single => 24 | Double => 53 end.

(** The exponent of the smallest subnormal number. *)
Definition lowest (F : format) : Z := match F with Single => -149 | Double => -1074 end.

Definition Holds (F : format) (x : R) : Prop :=
  generic_format radix2 (FLT_exp (lowest F) (precision F)) x.

Definition rnd (F : format) (x : R) : R :=
  round radix2 (FLT_exp (lowest F) (precision F)) ZnearestE x.

Notation fl := (rnd Double).
Notation fl32 := (rnd Single).

Definition roundoff (F : format) : R := match F with Single => two (-24) | Double => two (-53) end.

(** Write each power of two as a numeral, which [lra] can read. *)
Ltac numerals :=
  cbn [roundoff lowest] in *;
  let write e :=
    lazymatch e with
    | Zpos ?p => let n := eval vm_compute in (Z.pow_pos 2 p) in change (two e) with (IZR n) in *
    | Zneg ?p => let n := eval vm_compute in (Z.pow_pos 2 p) in change (two e) with (/ IZR n) in *
    end in
  repeat match goal with
  | |- context [two ?e] => write e
  | _ : context [two ?e] |- _ => write e
  end.

(** Decide the goal by the cases of each absolute value, minimum and maximum. *)
Ltac by_cases :=
  unfold Rmin, Rmax, Rabs in *;
  repeat match goal with
  | |- context [Rcase_abs ?x] => destruct (Rcase_abs x)
  | _ : context [Rcase_abs ?x] |- _ => destruct (Rcase_abs x)
  | |- context [Rle_dec ?x ?y] => destruct (Rle_dec x y)
  | _ : context [Rle_dec ?x ?y] |- _ => destruct (Rle_dec x y)
  end; lra.

Lemma abs_bounds x : - Rabs x <= x <= Rabs x.
Proof. by_cases. Qed.

(** If [a] is near [b], then so is its size. *)
Lemma near_bounds a b e : Rabs (a - b) <= e -> - e <= a - b <= e /\ - e <= Rabs a - Rabs b <= e.
Proof. intros. split; apply Rabs_le_inv; [easy | now apply (Rle_trans _ _ _ (Rabs_triang_inv2 a b))]. Qed.

Lemma abs_square x : Rabs x * Rabs x = x * x.
Proof. by_cases. Qed.

Lemma square_nonneg x : 0 <= x * x.
Proof. nra. Qed.

Lemma abs_product_le a b : Rabs (a * b) <= 0.5 * (a * a) + 0.5 * (b * b).
Proof. pose proof (square_nonneg (a - b)). pose proof (square_nonneg (a + b)). apply Rabs_le. lra. Qed.

Global Instance precision_positive F : Prec_gt_0 (precision F).
Proof. now destruct F. Qed.

Lemma roundoff_small F : 0 < roundoff F < / 1000.
Proof. destruct F; numerals; lra. Qed.

(** ** Rounding is monotone, and leaves alone what the format holds *)

Lemma rnd_le F x y : x <= y -> rnd F x <= rnd F y.
Proof. apply round_le; typeclasses eauto. Qed.

Lemma rnd_holds F x : Holds F (rnd F x).
Proof. apply generic_format_round; typeclasses eauto. Qed.

Lemma rnd_exact F x : Holds F x -> rnd F x = x.
Proof. apply round_generic; typeclasses eauto. Qed.

Lemma holds_0 F : Holds F 0.
Proof. apply generic_format_0. Qed.

Lemma holds_opp F x : Holds F x -> Holds F (- x).
Proof. apply generic_format_opp. Qed.

Lemma holds_abs F x : Holds F x -> Holds F (Rabs x).
Proof. apply generic_format_abs. Qed.

Lemma holds_two F e : (lowest F <= e)%Z -> Holds F (two e).
Proof. apply generic_format_FLT_bpow, precision_positive. Qed.

Lemma holds_count F n e : (Z.abs n < 2 ^ 24)%Z -> (lowest F <= e)%Z -> Holds F (IZR n * two e).
Proof.
  intros Hn He. apply generic_format_FLT. exists (Float radix2 n e); [easy | | easy].
  apply (Z.lt_le_trans _ _ _ Hn). now destruct F.
Qed.

Lemma rnd_0 F : rnd F 0 = 0.
Proof. apply rnd_exact, holds_0. Qed.

Lemma rnd_opp F x : rnd F (- x) = - rnd F x.
Proof. apply round_NE_opp. Qed.

Lemma rnd_above F x y : Holds F x -> x <= y -> x <= rnd F y.
Proof. intros Hx H%(rnd_le F). now rewrite (rnd_exact F x) in H. Qed.

Lemma rnd_below F x y : Holds F y -> x <= y -> rnd F x <= y.
Proof. intros Hy H%(rnd_le F). now rewrite (rnd_exact F y) in H. Qed.

Lemma rnd_nonneg F x : 0 <= x -> 0 <= rnd F x.
Proof. apply rnd_above, holds_0. Qed.

Lemma rnd_abs_below F x y : Holds F y -> Rabs x <= y -> Rabs (rnd F x) <= y.
Proof. apply abs_round_le_generic; typeclasses eauto. Qed.

#[export] Hint Resolve rnd_holds holds_0 holds_opp holds_abs rnd_nonneg Rabs_pos square_nonneg
  Rle_refl : floats.

(** ** Multiples of a power of two

    Sums, products and roundings of such multiples are multiples too. While the power is no
    smaller than the smallest subnormal number, underflow costs nothing. *)

Definition Multiple (e : Z) (x : R) : Prop := exists n, x = IZR n * two e.

Lemma multiple_0 e : Multiple e 0.
Proof. exists 0%Z. ring. Qed.

Lemma multiple_two e : Multiple e (two e).
Proof. exists 1%Z. ring. Qed.

Lemma whole_IZR n : Multiple 0 (IZR n).
Proof. exists n. symmetry. apply Rmult_1_r. Qed.

Lemma multiple_plus e x y : Multiple e x -> Multiple e y -> Multiple e (x + y).
Proof. intros [a ->] [b ->]. exists (a + b)%Z. rewrite plus_IZR. ring. Qed.

Lemma multiple_opp e x : Multiple e x -> Multiple e (- x).
Proof. intros [a ->]. exists (- a)%Z. rewrite opp_IZR. ring. Qed.

Lemma multiple_minus e x y : Multiple e x -> Multiple e y -> Multiple e (x - y).
Proof. intros. now apply multiple_plus, multiple_opp. Qed.

Lemma multiple_abs e x : Multiple e x -> Multiple e (Rabs x).
Proof. unfold Rabs. destruct Rcase_abs; auto using multiple_opp. Qed.

Lemma multiple_finer e e' x : Multiple e x -> (e' <= e)%Z -> Multiple e' x.
Proof.
  intros [a ->] H. exists (a * radix2 ^ (e - e'))%Z.
  rewrite mult_IZR, IZR_Zpower, Rmult_assoc, <- bpow_plus by lia. do 2 f_equal. lia.
Qed.

Lemma multiple_mult a b e x y :
  Multiple a x -> Multiple b y -> (e <= a + b)%Z -> Multiple e (x * y).
Proof.
  intros [m ->] [n ->]. apply multiple_finer. exists (m * n)%Z. rewrite mult_IZR, bpow_plus. ring.
Qed.

Lemma multiple_rnd F e x : Multiple e x -> Multiple e (rnd F x).
Proof. intros [a ->]. apply (round_repr_same_exp radix2 _ ZnearestE a e). Qed.

Lemma holds_multiple F x : Holds F x -> Multiple (lowest F) x.
Proof. intros H. apply (ex_shift _ _ _ _ H). apply Z.le_max_r. Qed.

Lemma multiple_not_tiny e x : Multiple e x -> x = 0 \/ two e <= Rabs x.
Proof.
  intros [n ->]. destruct (Z.eq_dec n 0) as [-> | Hn]; [left; ring | right].
  pose proof (bpow_gt_0 radix2 e). rewrite Rabs_mult, <- abs_IZR, (Rabs_pos_eq (two e)) by lra.
  assert (1 <= IZR (Z.abs n)) by (apply IZR_le; lia). nra.
Qed.

#[export] Hint Resolve multiple_0 multiple_plus multiple_opp multiple_minus multiple_abs
  multiple_rnd holds_multiple : floats.

(** ** The error of one rounding *)

Lemma rnd_relative F x : Multiple (lowest F) x -> Rabs (rnd F x - x) <= roundoff F * Rabs x.
Proof.
  intros [n ->]. replace (roundoff F) with (/ 2 * two (- precision F + 1))
    by (destruct F; simpl; lra).
  apply (relative_error_N_FLT_F2R_emin radix2), precision_positive.
Qed.

Lemma rnd_relative_to_result F x : Multiple (lowest F) x ->
  Rabs (rnd F x - x) <= 1.01 * roundoff F * Rabs (rnd F x).
Proof.
  intros H%rnd_relative. pose proof (Rabs_triang_inv2 (rnd F x) x) as ?%Rabs_le_inv.
  pose proof (Rabs_pos x). destruct F; numerals; lra.
Qed.

(** Adding [b] errs by at most its size, since leaving it out would do no worse. *)
Lemma rnd_sum_error F a b : Holds F a -> Rabs (rnd F (a + b) - (a + b)) <= Rabs b.
Proof.
  intros Ha. rewrite <- (Rabs_Ropp b). replace (- b) with (a - (a + b)) by ring.
  now apply round_N_pt; [typeclasses eauto |].
Qed.

Lemma rnd_error F x : Rabs (rnd F x - x) <= roundoff F * Rabs x + two (lowest F) / 2.
Proof.
  destruct (error_N_FLT radix2 (lowest F) _ (precision_positive F) (fun n => negb (Z.even n)) x)
    as (e & t & He & Ht & _ & E).
  replace (/ 2 * two (- precision F + 1)) with (roundoff F) in He by (destruct F; simpl; lra).
  unfold rnd. rewrite E. replace (x * (1 + e) + t - x) with (e * x + t) by ring.
  pose proof (Rabs_triang (e * x) t) as H. rewrite Rabs_mult in H.
  pose proof (Rabs_pos x). pose proof (Rabs_pos t). nra.
Qed.

Lemma rnd_between F x : 0 <= x ->
  (1 - roundoff F) * x - two (lowest F) <= rnd F x <= (1 + roundoff F) * x + two (lowest F).
Proof.
  intros Hx. pose proof (rnd_error F x) as H%Rabs_le_inv.
  pose proof (bpow_ge_0 radix2 (lowest F)). rewrite Rabs_pos_eq in H; lra.
Qed.

(** ** Relative errors that add up

    [Close (n * u) a b] is Higham's bound for [n] roundings: each of [a] and [b] is within
    n u / (1 - n u) of the other, relatively. *)

Definition Close (e a b : R) : Prop := 0 <= a /\ 0 <= b /\ (1 - e) * a <= b /\ (1 - e) * b <= a.

Lemma close_refl e a : 0 <= e -> 0 <= a -> Close e a a.
Proof. unfold Close. nra. Qed.

Lemma close_weaken e f a b : Close e a b -> e <= f -> Close f a b.
Proof. unfold Close. nra. Qed.

Lemma shrink_twice e f a b c : 0 <= e -> 0 <= f -> 0 <= a -> 0 <= c ->
  (1 - e) * a <= b -> (1 - f) * b <= c -> (1 - (e + f)) * a <= c.
Proof.
  intros. destruct (Rle_dec f 1); [| nra].
  assert (0 <= e * f * a) by auto using Rmult_le_pos. nra.
Qed.

Lemma close_trans e f a b c : Close e a b -> Close f b c -> 0 <= e -> 0 <= f -> Close (e + f) a c.
Proof.
  intros (? & ? & ? & ?) (? & ? & ? & ?) ? ?. repeat split; [easy | easy | |].
  - now apply shrink_twice with b.
  - rewrite (Rplus_comm e). now apply shrink_twice with b.
Qed.

Lemma close_mult e f a b c d : Close e a b -> Close f c d -> 0 <= e -> 0 <= f ->
  Close (e + f) (a * c) (b * d).
Proof. intros ? ?. apply close_trans with (b * c); unfold Close in *; repeat split; nra. Qed.

Lemma close_rnd_abs F x : Multiple (lowest F) x -> Close (roundoff F) (Rabs x) (Rabs (rnd F x)).
Proof.
  intros H%rnd_relative. pose proof (roundoff_small F).
  pose proof (Rabs_triang_inv2 (rnd F x) x) as ?%Rabs_le_inv.
  pose proof (Rabs_pos x). pose proof (Rabs_pos (rnd F x)). repeat split; nra.
Qed.

Lemma close_rnd F x : Multiple (lowest F) x -> 0 <= x -> Close (roundoff F) x (rnd F x).
Proof. intros H%close_rnd_abs ?. rewrite !Rabs_pos_eq in H; auto with floats. Qed.

Lemma close_then_rnd F e a b : Close e a b -> 0 <= e -> Multiple (lowest F) b ->
  Close (e + roundoff F) a (rnd F b).
Proof.
  intros H He Hb. apply close_trans with b; [easy | | easy | apply Rlt_le, roundoff_small].
  apply close_rnd; [easy | apply H].
Qed.
