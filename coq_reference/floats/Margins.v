(** * The three bounds that every filter applies, and the errors that they cover

    A margin is written 1 + 4e. Each bound is rounded as the engine rounds it. *)

From KNN.floats Require Export Constants.

(** [Request]: a search for the K nearest keeps the rows that score up to this. *)
Definition nearest_bound (margin floor kth : R) : R := fl (fl (margin * kth) + floor).

(** [Layout.reach]: a search within a radius that scores [s] keeps the rows up to this. *)
Definition reach (margin floor s : R) : R := fl (fl (s * fl (margin * margin)) + 2 * floor).

(** [Layout.sure]: it counts the rows below this without another look. *)
Definition sure (margin floor s : R) : R := fl (fl (s / fl (margin * margin)) - 2 * floor).

(** [a] exceeds [b] by at most the share [n * e] of [b], plus [slack]. *)
Definition AtMost (e n slack a b : R) : Prop := a <= (1 + n * e) * b + slack.

Section Margin.
  Variable e : R.
  Hypothesis e_range : 4 * ROUNDOFF <= e <= two (-24).

  Lemma at_most_trans j k f g a b c : AtMost e j f a b -> AtMost e k g b c ->
    0 <= j <= 8 -> 0 <= k <= 8 -> 0 <= g -> 0 <= c -> AtMost e (j + k + 0.01) (f + 1.01 * g) a c.
  Proof.
    unfold AtMost. intros Hab Hbc Hj Hk Hg Hc. constants.
    assert (0 <= j * e <= 0.001) as Hje by nra.
    assert (0 <= e * c) as Hec by nra. assert (0 <= k * (e * c) <= 8 * (e * c)) as Hkec by nra.
    apply (Rmult_le_compat_l (1 + j * e)) in Hbc; [| lra].
    assert (j * e * (k * (e * c)) <= 0.01 * (e * c)) by (clear - Hje Hkec; nra).
    assert (j * e * g <= 0.01 * g) by (clear - Hje Hg; nra). lra.
  Qed.

  Lemma at_most_weaken j k f g a b : AtMost e j f a b -> j <= k -> f <= g -> 0 <= b ->
    AtMost e k g a b.
  Proof. unfold AtMost. intros. assert (0 <= e * b) by (constants; nra). nra. Qed.

  Lemma at_most_one_rounding f a b : 0 <= b -> a <= (1 + ROUNDOFF) * b + f -> AtMost e 0.25 f a b.
  Proof. unfold AtMost. nra. Qed.

  Lemma at_most_close f a b : Close f a b -> f <= e -> AtMost e 1.01 0 a b /\ AtMost e 1.01 0 b a.
  Proof.
    intros H Hf. apply close_weaken with (f := e) in H as (? & ? & ? & ?); [| easy].
    unfold AtMost. clear Hf. constants.
    assert (a <= 1.01 * b /\ b <= 1.01 * a) as [? ?] by (split; nra). split; nra.
  Qed.

  Lemma at_most_rnd a : 0 <= a ->
    AtMost e 0.26 (two (-1000)) a (fl a) /\ AtMost e 0.26 (two (-1000)) (fl a) a.
  Proof.
    intros Ha. pose proof (rnd_between Double a Ha). pose proof (rnd_nonneg Double a Ha).
    assert (4 * ROUNDOFF * a <= e * a) by nra. assert (4 * ROUNDOFF * fl a <= e * fl a) by nra.
    unfold AtMost. constants. lra.
  Qed.

  Lemma margin_squared : 1 + 7.7 * e <= fl ((1 + 4 * e) * (1 + 4 * e)).
  Proof.
    pose proof (rnd_between Double _ (square_nonneg (1 + 4 * e))). pose proof (square_nonneg e).
    constants. lra.
  Qed.

  (** In each lemma, the floor or the score is large enough to cover an underflow. *)
  Lemma nearest_bound_covers floor kth s : Holds Double s -> 0 <= floor -> 0 <= kth ->
    two (-700) <= floor + kth -> AtMost e 3.7 (0.99 * floor) s kth ->
    s <= nearest_bound (1 + 4 * e) floor kth.
  Proof.
    unfold AtMost. intros Hs Hfloor Hkth Hlarge H. apply rnd_above; [easy |].
    assert (4 * ROUNDOFF * kth <= e * kth) by nra.
    destruct (rnd_between Double ((1 + 4 * e) * kth)); constants; lra.
  Qed.

  Lemma reach_covers floor r s : Holds Double s -> 0 <= floor -> 0 <= r ->
    two (-700) <= floor + r -> AtMost e 7.4 (1.9 * floor) s r -> s <= reach (1 + 4 * e) floor r.
  Proof.
    unfold AtMost. intros Hs Hfloor Hr Hlarge H. apply rnd_above; [easy |].
    pose proof (Rmult_le_compat_l r _ _ Hr margin_squared).
    assert (4 * ROUNDOFF * r <= e * r) by nra.
    destruct (rnd_between Double (r * fl ((1 + 4 * e) * (1 + 4 * e)))); constants; lra.
  Qed.

  Lemma sure_covers floor r s : Holds Double s -> 0 <= floor -> 0 <= r -> 0 <= s ->
    two (-700) <= floor + s -> AtMost e 7 (1.9 * floor) r s -> sure (1 + 4 * e) floor r <= s.
  Proof.
    unfold AtMost. intros Hs Hfloor Hr Hpos Hlarge H. apply rnd_below; [easy |].
    pose proof margin_squared as Hm. set (m := fl (_ * _)) in *. clearbody m. constants.
    assert (Hz : r / m * m = r) by (field; lra).
    assert (Hzpos : 0 <= r / m) by (apply Rmult_le_pos; [| left; apply Rinv_0_lt_compat]; lra).
    destruct (rnd_between Double _ Hzpos) as [_ Hup]. set (z := r / m) in *. clearbody z. constants.
    assert (Hle : (1 + 7.7 * e) * z <= r) by (clear - Hz Hm Hzpos; nra).
    enough ((1 + 0.5 * e) * z <= s + 1.9 * floor) by (clear Hz H Hle; nra).
    apply Rmult_le_reg_l with (1 + 7 * e); [lra |].
    assert (0 <= e * z) as Hez by nra. assert (e * (e * z) <= 0.01 * (e * z)) by (clear - Hez e_range; nra).
    assert (0 <= e * floor) by (clear - Hfloor e_range; nra). lra.
  Qed.
End Margin.

(** From [AtMost e _ _ a b] and [AtMost e _ _ b c], the same of [a] and [c], in place of [Hab]. *)
Ltac chain He Hab Hbc :=
  let H := fresh in
  epose proof (at_most_trans _ He _ _ _ _ _ _ _ Hab Hbc) as H; clear Hab;
  do 4 (lapply H; [clear H; intros H | auto with floats; numerals; lra]); rename H into Hab.

(** Conclude from [H], which says more. *)
Ltac weaken He H := apply (at_most_weaken _ He _ _ _ _ _ _ H); auto with floats; numerals; lra.

(** ** Filters whose scores stand for another number

    The filters for sparse rows and for the cosine compute a double [s] that stands for a number
    [t], which orders the rows as their distances do. A radius is turned into such a pair too. *)

Definition Approximates (margin floor s t : R) : Prop :=
  let e := (margin - 1) / 4 in
  4 * ROUNDOFF <= e <= two (-24) /\ 0 <= floor /\ two (-700) <= floor + s /\
  Holds Double s /\ 0 <= s /\ 0 <= t /\
  AtMost e 1.8 (0.4 * floor) s t /\ AtMost e 1.8 (0.4 * floor) t s.

(** Between such scores, each of the three bounds is safe: a row that is no farther than another
    row, or than the radius, is kept, and a row that is counted is strictly within the radius. *)
Theorem approximate_scores_suffice : forall margin floor s t s' t',
  Approximates margin floor s t -> Approximates margin floor s' t' ->
  (t <= t' -> forall kth, s' <= kth -> s <= nearest_bound margin floor kth) /\
  (t <= t' -> s <= reach margin floor s') /\
  (s < sure margin floor s' -> t < t').
Proof.
  intros * (He & Hfloor & ? & ? & ? & ? & Hup & Hdown) (_ & _ & ? & ? & ? & ? & Hup' & Hdown').
  set (e := (margin - 1) / 4) in *. replace margin with (1 + 4 * e) by (subst e; lra). clearbody e.
  assert (Hle : forall a b c d, AtMost e 1.8 (0.4 * floor) a b -> b <= c -> c <= (1 + 1.8 * e) * d + 0.4 * floor ->
                0 <= d -> AtMost e 3.7 (0.99 * floor) a d).
  { intros a b c d Hab Hbc Hcd%(Rle_trans _ _ _ Hbc) ?. chain He Hab Hcd. weaken He Hab. }
  repeat split.
  - intros Ht kth Hkth. apply (nearest_bound_covers _ He); [easy | lra .. |].
    apply (Hle _ _ _ _ Hup Ht); [| lra]. apply (Rle_trans _ _ _ Hdown'). clear - Hkth He. constants. nra.
  - intros Ht. apply (reach_covers _ He); [easy .. |].
    specialize (Hle _ _ _ _ Hup Ht Hdown' ltac:(easy)). weaken He Hle.
  - intros Hsure. apply Rnot_le_lt. intros Ht. revert Hsure. apply Rle_not_lt, (sure_covers _ He); [easy .. |].
    specialize (Hle _ _ _ _ Hup' Ht Hdown ltac:(easy)). weaken He Hle.
Qed.
