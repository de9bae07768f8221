(** * Dot products that are added onto an anchor

    The coordinates may be as small as they like. The anchor's lower limit pays for underflow. *)

From Flocq Require Import Sterbenz Plus_error.
From KNN.floats Require Export DoubleDouble Norms.

(** ** [_add_products] of [exact/estimate.py], with each rounding written out *)

Definition add_product (x q : point) (so_far : R * R) (i : nat) : R * R :=
  let (high, low) := so_far in
  let raised := fl (x i * q i + high) in
  (raised, fl (low + fl (x i * q i + fl (high - raised)))).

(** One lane of a vector sums at most [most] of the axes. Lanes are then added in pairs. *)
Inductive DotLanes (anchor most : R) (x q : point) : nat -> list nat -> R -> R -> Prop :=
| OneDotLane axes high low : dim axes <= most ->
    fold_left (add_product x q) axes (anchor, 0) = (high, low) ->
    DotLanes anchor most x q 0 axes (fl (high - anchor)) low
| TwoDotHalves depth a b high low high' low' :
    DotLanes anchor most x q depth a high low -> DotLanes anchor most x q depth b high' low' ->
    DotLanes anchor most x q (S depth) (a ++ b) (fl (high + high')) (fl (low + low')).

(** [result] is what eight lanes give, however the axes are dealt out to them. *)
Definition AnchoredDot (anchor : R) (axes : list nat) (x q : point) (result : R * R) : Prop :=
  exists by_lane high low, Permutation axes by_lane /\
    DotLanes anchor (dim axes / 8 + 1) x q 3 by_lane high low /\ result = two_sum high low.

Notation Inside bound x := (- bound <= x <= bound) (only parsing).

Lemma fl_inside y bound : Inside bound y -> Inside (ROUNDOFF * bound + two (-1074)) (fl y - y).
Proof.
  intros H%Rabs_le. apply Rabs_le_inv. pose proof (rnd_error Double y). constants. lra.
Qed.

(** The doubles from [B] up lie on a grid, whose points up to [B] in size are doubles too. *)
Lemma grid_from B : 0 < B -> exists e,
  (forall y, Holds Double y -> B <= y -> Multiple e y) /\
  (forall y, Multiple e y -> Inside B y -> Holds Double y).
Proof.
  intros HB. exists (cexp radix2 (FLT_exp (-1074) 53) B). split.
  - intros y Hy ?. apply (ex_shift _ _ _ _ Hy), FLT_exp_monotone, mag_le; easy.
  - intros y [n ->] H%Rabs_le. apply (generic_format_F2R radix2 _ n). intros Hn.
    apply FLT_exp_monotone, mag_le_abs; [now apply F2R_neq_0 | now rewrite (Rabs_pos_eq B) by lra].
Qed.

Section Anchor.
  Variables (A : R) (x q : point).
  Hypotheses (HA : Holds Double A) (Hlarge : two (-200) <= A).
  Notation u := ROUNDOFF.
  Notation size axes := (sum (fun i => Rabs (x i * q i)) axes).

  (** [low] is at most [L] in size, and [high + low] is within [E] of [s]. *)
  Definition Follows (s high low L E : R) : Prop :=
    Holds Double low /\ Inside L low /\ Inside E (s - (high + low)).

  Lemma one_product i s high low L E :
    Holds Double high -> Follows s (high - A) low L E -> Inside (0.26 * A) s ->
    Inside (0.26 * A) (x i * q i + s) -> L <= 0.001 * A -> E <= 0.001 * A ->
    let (high, low) := add_product x q (high, low) i in
    Holds Double high /\
    Follows (x i * q i + s) (high - A) low (L + 1.3 * u * A) (E + u * L + 2.6 * u * u * A).
  Proof.
    intros Hhigh (_ & HL & HE) Hs Hroom HLA HEA. unfold add_product.
    set (p := x i * q i) in *. clearbody p.
    pose proof (fl_inside (p + high) (1.27 * A) ltac:(lra)) as Eraised.
    pose proof (rnd_holds Double (p + high)) as Hraised.
    set (raised := fl (p + high)) in *. clearbody raised.
    rewrite (rnd_exact _ (high - raised)) by (apply sterbenz; try typeclasses eauto; try easy; constants; lra).
    pose proof (fl_inside (p + (high - raised)) (1.28 * u * A) ltac:(constants; lra)) as Elost.
    set (lost := fl (p + _)) in *. clearbody lost.
    pose proof (fl_inside (low + lost) (L + 1.29 * u * A) ltac:(constants; lra)) as Elow.
    repeat split; auto with floats; constants; lra.
  Qed.

  Definition dot_low (n : R) := 1.3 * n * u * A.
  Definition dot_lane_error (n : R) := (0.65 * n * n + 2 * n) * u * u * A.

  Lemma anchor_positive : 0 < A.
  Proof. numerals. lra. Qed.

  Lemma dot_bounds_grow n k : 0 <= n <= k ->
    0 <= dot_low n <= dot_low k /\ 0 <= dot_lane_error n <= dot_lane_error k.
  Proof.
    intros Hn. pose proof anchor_positive as Hpos. assert (0 <= n * A <= k * A) as H by (clear Hlarge; nra).
    assert (0 <= n * (n * A) <= k * (k * A)) by (clear - Hn H; nra).
    unfold dot_low, dot_lane_error. constants. lra.
  Qed.

  Lemma dot_bounds_are_small n : 0 <= n <= two 21 ->
    0 <= dot_low n <= 0.000001 * A /\ 0 <= dot_lane_error n <= 0.000001 * A.
  Proof. intros H%dot_bounds_grow. unfold dot_low, dot_lane_error in *. constants. lra. Qed.

  Lemma dot_inside axes : Inside (size axes) (dot axes x q).
  Proof. apply Rabs_le_inv, abs_sum_le. Qed.

  Lemma one_dot_lane axes : dim axes <= two 21 -> size axes <= 0.26 * A ->
    let (high, low) := fold_left (add_product x q) axes (A, 0) in
    Holds Double high /\ Follows (dot axes x q) (high - A) low (dot_low (dim axes)) (dot_lane_error (dim axes)).
  Proof.
    induction axes as [| i axes IH] using rev_ind.
    { intros _ _. unfold dot_low, dot_lane_error. cbn. repeat split; auto with floats; lra. }
    rewrite fold_left_app, !sum_app, dim_app, dim_cons, dim_nil. cbn [fold_left total join].
    intros Hdim Hroom. pose proof (abs_bounds (x i * q i)). pose proof (dim_nonneg axes).
    pose proof (dot_inside axes).
    destruct (fold_left _ axes _) as [high low], IH as (? & IH); [lra .. |].
    destruct (dot_bounds_are_small (dim axes)); [lra |].
    apply (one_product i) in IH; [| easy | lra ..].
    destruct add_product as [high' low'], IH as (? & ? & ? & ?).
    unfold dot_low, dot_lane_error in *. repeat split; try easy; constants; lra.
  Qed.

  Fixpoint dot_low_at (most : R) (depth : nat) : R :=
    match depth with O => dot_low most | S d => 2.001 * dot_low_at most d end.

  Fixpoint dot_error_at (most : R) (depth : nat) : R :=
    match depth with
    | O => dot_lane_error most
    | S d => 2 * dot_error_at most d + 2 * u * dot_low_at most d
    end.

  Lemma dot_small_at most depth : 0 <= most <= two 21 -> (depth <= 3)%nat ->
    0 <= dot_low_at most depth <= 0.001 * A /\ 0 <= dot_error_at most depth <= 0.001 * A.
  Proof.
    intros H%dot_bounds_are_small ?. do 4 (destruct depth as [| depth]; [simpl; constants; lra |]). lia.
  Qed.

  (** The high parts lie on the grid of half the anchor, so they are added with no rounding. *)
  Lemma all_dot_lanes most depth axes high low : 0 <= most <= two 21 -> (depth <= 3)%nat ->
    size axes <= 0.26 * A -> DotLanes A most x q depth axes high low ->
    Holds Double high /\ Follows (dot axes x q) high low (dot_low_at most depth) (dot_error_at most depth).
  Proof.
    intros Hmost Hdepth Hroom H. pose proof anchor_positive.
    destruct (grid_from (A / 2)) as (e & Hon & Hholds); [lra |].
    enough (Multiple e high /\ Holds Double high /\
            Follows (dot axes x q) high low (dot_low_at most depth) (dot_error_at most depth)) by tauto.
    induction H as [axes high low Hdim E | depth a b high low high' low' _ IHa _ IHb].
    - pose proof (one_dot_lane axes ltac:(lra) Hroom) as H. rewrite E in H.
      destruct H as (? & ? & ? & ?). pose proof (dim_nonneg axes). pose proof (dot_inside axes).
      destruct (dot_bounds_are_small most Hmost), (dot_bounds_grow (dim axes) most); [lra |].
      assert (Multiple e (high - A)) by (apply multiple_minus; apply Hon; (easy || lra)).
      assert (Holds Double (high - A)) by (apply Hholds; [easy | lra]).
      rewrite rnd_exact by easy. simpl. repeat split; (easy || lra).
    - rewrite sum_app in *. pose proof (dot_inside a). pose proof (dot_inside b).
      destruct IHa as (? & _ & ? & ? & ?), IHb as (? & _ & ? & ? & ?); try (lia || lra).
      destruct (dot_small_at most depth Hmost); [lia |].
      assert (Holds Double (high + high')) by (apply Hholds; [auto with floats | lra]).
      assert (Rabs (low + low') <= 2 * dot_low_at most depth) by (apply Rabs_le; lra).
      pose proof (rnd_relative Double (low + low') ltac:(auto with floats)) as ?%Rabs_le_inv.
      rewrite (rnd_exact _ (high + high')) by easy. cbn [dot_low_at dot_error_at].
      repeat split; auto with floats; constants; lra.
  Qed.
End Anchor.

Lemma sizes_le_norms axes x q : sum (fun i => Rabs (x i * q i)) axes <= norm2 axes x * norm2 axes q.
Proof.
  pose proof (cauchy_schwarz axes (fun i => Rabs (x i)) (fun i => Rabs (q i))) as H%Rabs_le_inv.
  unfold norm2 in H. rewrite !(total_ext _ _ _ _ (fun i => abs_square (_ i))) in H.
  rewrite (total_ext _ _ _ _ (fun i => Rabs_mult (x i) (q i))). apply H.
Qed.

(** With an anchor of at least 3.9 times the product of the norms, the true dot product is within
    [dot_error] times the anchor of [high + low], and [high] is that sum rounded. *)
Theorem anchored_dot_sound : forall axes x q anchor high low,
  Few axes -> Holds Double anchor -> two (-200) <= anchor ->
  3.9 * (norm2 axes x * norm2 axes q) <= anchor -> AnchoredDot anchor axes x q (high, low) ->
  Holds Double low /\ high = fl (high + low) /\
  Rabs (dot axes x q - (high + low)) <= dot_error (dim axes) * anchor.
Proof.
  intros axes x q A ? ? Hdim HA Hlarge Hroom (by_lane & h & l & Hperm & H & E).
  pose proof (sizes_le_norms axes x q) as Hsize. pose proof (dim_nonneg axes) as Hd.
  pose proof (anchor_positive A Hlarge) as Hpos. rewrite (total_perm _ _ _ _ Hperm) in Hsize.
  rewrite (total_perm _ _ _ _ Hperm).
  apply all_dot_lanes in H as (? & ? & _ & H); try easy; [| constants; lra | lra].
  rewrite two_sum_exact in E by easy. injection E as -> ->.
  replace (fl (h + l) + lost (h + l)) with (h + l) by (unfold lost; ring).
  repeat split; auto with floats. set (d := dim axes) in *. clearbody d.
  assert (0 <= d * A) as HdA by (clear - Hd Hpos; nra). pose proof (Rmult_le_pos _ _ Hd HdA).
  apply Rabs_le. cbn [dot_error_at dot_low_at] in H.
  unfold dot_error, dot_lane_error, dot_low in *. constants. lra.
Qed.
