(** * The coordinates that the quantized bounds start from *)

From KNN.floats Require Export Placement.

(** [_centre]: move the centre to 0, scale, and clamp. *)
Definition centred (centre : point) (scale : R) (x : point) : point := fun i =>
  clamp QUANTIZED_CLAMP (fl (fl (x i - centre i) * scale)).

Definition Doubles (x : point) : Prop := forall i, Holds Double (x i).

Definition Clamped (X : point) : Prop := Doubles X /\ forall i, Rabs (X i) <= QUANTIZED_CLAMP.

(** The gaps between [X] and [Q] are at most those between [x] and [q], scaled, but for rounding. *)
Definition Shrinks (scale : R) (x q X Q : point) : Prop := forall i,
  Rabs (X i - Q i) <= scale * Rabs (x i - q i) + two (-50) * (Rabs (X i) + Rabs (Q i)) + two (-1000).

(** The row's part [lowered] and the query's [offset] add up to at most the true score [s], with
    room for the roundings of the limit that they are compared with. *)
Definition Lowers (lowered offset s : R) : Prop :=
  lowered + offset + two (-50) * Rabs offset <= s + QUANTIZED_UNDERFLOW / 2.

Lemma centred_clamped centre scale x : Clamped (centred centre scale x).
Proof.
  split; intros i; [| apply clamp_size, bpow_ge_0].
  assert (Holds Double QUANTIZED_CLAMP) by now apply holds_two.
  unfold centred, clamp. apply Rmin_case; [apply Rmax_case |]; auto with floats.
Qed.

Lemma centred_error centre scale x i : Doubles centre -> Doubles x -> 0 <= scale ->
  Rabs (centred centre scale x i - clamp QUANTIZED_CLAMP ((x i - centre i) * scale))
  <= two (-50) * Rabs (centred centre scale x i) + two (-1001).
Proof.
  intros Hc Hx Hscale. unfold centred.
  assert (H : Rabs (fl (x i - centre i) - (x i - centre i)) <= roundoff Double * Rabs (x i - centre i))
    by auto using rnd_relative with floats.
  apply (Rmult_le_compat_r (Rabs scale)) in H; [| apply Rabs_pos].
  rewrite Rmult_assoc, <- !Rabs_mult, Rmult_minus_distr_r in H. apply near_bounds in H.
  pose proof (rnd_error Double (fl (x i - centre i) * scale)) as ?%near_bounds.
  set (a := (x i - centre i) * scale) in *. set (b := fl (_ * scale)) in *. pose proof (Rabs_pos a).
  assert (Hab : - (two (-50) * Rabs b + two (-1001)) <= b - a <= two (-50) * Rabs b + two (-1001))
    by (numerals; lra).
  clearbody a b. clear - Hab. apply Rabs_le.
  assert (Ht : 0 <= two (-1001)) by apply bpow_ge_0. revert Hab Ht. generalize (two (-1001)). intros.
  assert (Hlimit : 0 <= QUANTIZED_CLAMP) by apply bpow_ge_0.
  destruct (clamp_cases _ a Hlimit) as [[? ->] | [[? ->] | [? ->]]],
    (clamp_cases _ b Hlimit) as [[? ->] | [[? ->] | [? ->]]]; numerals; by_cases.
Qed.

Lemma centred_shrinks centre scale x q : Doubles centre -> Doubles x -> Doubles q -> 0 <= scale ->
  Shrinks scale x q (centred centre scale x) (centred centre scale q).
Proof.
  intros Hc Hx Hq Hscale i.
  pose proof (centred_error centre scale x i Hc Hx Hscale) as ?%Rabs_le_inv.
  pose proof (centred_error centre scale q i Hc Hq Hscale) as ?%Rabs_le_inv.
  pose proof (clamp_shortens QUANTIZED_CLAMP ((x i - centre i) * scale) ((q i - centre i) * scale)) as Hgap.
  replace ((x i - centre i) * scale - _) with (scale * (x i - q i)) in Hgap by ring.
  rewrite Rabs_mult, (Rabs_pos_eq scale) in Hgap by easy. apply Rabs_le_inv in Hgap.
  apply Rabs_le. numerals. lra.
Qed.
