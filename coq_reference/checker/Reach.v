(** * What is out of reach of a move that is less than [lower], in units

    A move is measured column by column in its unit of change. So in Hölder's inequality the normal
    of a half-space is multiplied by the units, and a column that cannot move counts for nothing. *)

From KNN Require Export HalfSpaces.
Local Open Scope Z_scope.

Definition is_frozen (side : interval) : bool :=
  match side with (Some low, Some high) => low =? high | _ => false end.

Definition free_units (claim : vote_radius) : list Z :=
  map2 (fun side u => if is_frozen side then 0 else Zpos u) (bounds (bracket claim)) (units claim).

(** Whether no move of less than [r] gains [gain] along [normal], which is over [e]. *)
Definition outgains (p : norm) (r : Q) (normal : list Z) (e : positive) : Q -> bool :=
  let m := metric_of p in
  let most := ((size (metric_of (dual p)) normal # unit_of m e 0) * as_score m r)%Q in
  fun gain => (0 <? Qnum gain) && Qle_bool most (as_score m gain).

(** How far each column is from the farther of its bounds, if all have both. *)
Definition corner (stated : radius) : option (list Z) :=
  if forallb (fun side : interval => match side with (Some _, Some _) => true | _ => false end)
             (bounds stated)
  then Some (map2 (fun (side : interval) a =>
                     match side with (Some low, Some high) => Z.max (a - low) (high - a) | _ => 0 end)
                  (bounds stated) (centre stated))
  else None.

(** A positive length, as an integer over [d], whose score in the norm [p] is above [s]. *)
Definition length_above (p : norm) (d : positive) (s : Q) : Z :=
  let n := Qnum s * Zpos (unit_of (metric_of p) d 0) / Zpos (Qden s) in
  match p with L2 => Z.sqrt n + 1 | _ => Z.max 0 n + 1 end.

(** A move of 1 in units, in the norm [moved], is in the norm [ranked] no longer than the units
    themselves are in this norm. *)
Definition norm_of_units (ranked moved : norm) : norm :=
  match ranked, moved with L1, _ => dual moved | L2, Linf => L2 | _, _ => Linf end.

(** A length over [d] that no move in reach exceeds, by the metric that ranks the rows. *)
Definition longest_move (d : positive) (claim : vote_radius) : option Z :=
  match lower (bracket claim) with
  | Some r =>
      let p := norm_of_units (ranked_in claim) (moved_in (bracket claim)) in
      let m := metric_of p in
      Some (length_above p d ((size m (free_units claim) # unit_of m (units_over claim) 0) * as_score m r))
  | None =>
      let m := metric_of (ranked_in claim) in
      match corner (bracket claim) with
      | Some gaps => Some (length_above (ranked_in claim) d (size m gaps # unit_of m d 0))
      | None => None
      end
  end.

(** By the triangle inequality, a row that scores more than this from the centre stays behind one
    that scores at most [a], under any move of at most [longest]. *)
Definition horizon (p : norm) (longest a : Z) : Z :=
  match p with
  | L2 => let far := Z.sqrt a + 1 + 2 * longest in far * far
  | _ => a + 2 * longest
  end.

(** Whether by the triangle inequality a row that scores [a] from the centre stays nearer than one
    that scores [b]. For squared distances this is a coarse test that only saves time:
    whatever passes it passes [is_refuted] too. *)
Definition stays_nearer (d : positive) (claim : vote_radius) : Z -> Z -> bool :=
  let stated := bracket claim in
  let w := free_units claim in
  let e := units_over claim in
  match ranked_in claim, lower stated with
  | L2, _ =>
      let reach := longest_move d claim in
      fun a b => match reach with Some longest => horizon L2 longest a <? b | None => false end
  | L1, Some r => let is_enough := outgains (moved_in stated) r w e in
                  fun a b => is_enough (b - a # 2 * d)
  | Linf, Some r => let longest := (r * (size Chebyshev w # e))%Q in
                    fun a b => (a <? b) && Qle_bool longest (b - a # 2 * d)
  | p, None =>
      match corner stated with
      | Some gaps => let longest := size (metric_of p) gaps in fun a b => a + 2 * longest <? b
      | None => fun _ _ => false
      end
  end.

(** Whether no point in reach is in the half-space, which if [strict] leaves out its boundary. *)
Definition is_refuted (d : positive) (claim : vote_radius) (w : list Z) (h : half_space)
    (strict : bool) : bool :=
  let stated := bracket claim in
  let gain := inner (fst h) (centre stated) - snd h in
  let normal := map2 Z.mul (fst h) w in
  match lower stated with
  | Some r => outgains (moved_in stated) r normal (d * units_over claim) (gain # d * d)
  | None => misses_bounds (bounds stated) h
  end || strict && (0 <=? gain) && forallb (Z.eqb 0) normal.

(** Whether the point [y] over [d] is within [upper] of the centre. *)
Definition is_within_units (d : positive) (claim : vote_radius) (y : list Z) (upper : Q) : bool :=
  let p := moved_in (bracket claim) in
  let gaps := map2 (fun gap u => Z.abs gap # u) (map2 Z.sub (centre (bracket claim)) y) (units claim) in
  let limit := as_score (metric_of p) (upper * (Zpos d # units_over claim)) in
  match p with
  | L2 => Qle_bool (fold_right Qplus 0%Q (map (fun gap => gap * gap)%Q gaps)) limit
  | L1 => Qle_bool (fold_right Qplus 0%Q gaps) limit
  | Linf => Qle_bool 0 limit && forallb (fun gap => Qle_bool gap limit) gaps
  end.

(** ** Moves *)

Local Open Scope Q_scope.

Lemma zero_over e : 0 # e == 0.
Proof. reflexivity. Qed.

Lemma frozen_is_fixed d side a b :
  let Inside c := (forall low, fst side = Some low -> low # d <= c) /\
                  (forall high, snd side = Some high -> c <= high # d) in
  is_frozen side = true -> Inside a -> Inside b -> a == b.
Proof.
  destruct side as [[low |] [high |]]; try easy. intros Inside ->%Z.eqb_eq [Ha Ha'] [Hb Hb'].
  apply Qle_antisym; apply (Qle_trans _ (high # d)); auto.
Qed.

(** In each column, the move from [x] to [z] is [w] over [e] times that from [x'] to [z']. *)
Inductive Rescales (e : positive) : list Z -> vector -> vector -> vector -> vector -> Prop :=
| no_columns : Rescales e [] [] [] [] []
| one_more_column u a b a' b' w x z x' z' : (0 <= u)%Z -> a - b == (u # e) * (a' - b') ->
    Rescales e w x z x' z' -> Rescales e (u :: w) (a :: x) (b :: z) (a' :: x') (b' :: z').

Lemma free_units_rescale d claim x z : length (units claim) = length x ->
  InBounds d (bounds (bracket claim)) x -> InBounds d (bounds (bracket claim)) z ->
  Rescales (units_over claim) (free_units claim) x z (in_units claim x) (in_units claim z).
Proof.
  unfold free_units, in_units. intros Hlen Hx. revert z Hlen. generalize (units claim).
  induction Hx as [| side a sides x Ha _ IH]; intros [| u us] z Hlen Hz; try easy;
    inversion_clear Hz as [| ? b ? ? Hb]; constructor; auto.
  - now destruct (is_frozen side).
  - destruct (is_frozen side) eqn:E; [| now field].
    rewrite zero_over, (frozen_is_fixed d side a b E Ha Hb). ring.
Qed.

Lemma rescaled_dot d e w x z x' z' : Rescales e w x z x' z' -> forall g,
  dot (over (d * e) (map2 Z.mul g w)) (map2 Qminus x' z') == dot (over d g) (map2 Qminus x z).
Proof.
  unfold over. induction 1 as [| u a b a' b' w x z x' z' _ E _ IH]; intros [| c g]; try easy.
  cbn [map map2 dot]. rewrite IH, E. change (c * u # d * e) with ((c # d) * (u # e)). ring.
Qed.

(** The Manhattan length of a move is its gain along the units, with the signs of the move. *)
Lemma rescaled_manhattan e w x z x' z' : Rescales e w x z x' z' -> exists g,
  (forall m, size m g = size m w) /\ exact_manhattan x z == dot (over e g) (map2 Qminus x' z').
Proof.
  induction 1 as [| u a b a' b' w x z x' z' _ E _ (g & Hg & IH)]; [now exists [] |].
  cbn [exact_manhattan]. apply Qabs_case; intros _; [exists (u :: g) | exists (- u :: g)%Z];
    (split; [intros m; rewrite !size_cons, Hg; destruct m; cbn [term]; lia |]);
    cbn [over map map2 dot]; rewrite IH, E; [easy |].
  change (- u # e) with (- (u # e)). unfold over. ring.
Qed.

(** No column of the move is more than [c] times its entry of [w] over [e]. *)
Notation IsBoxed e c := (Forall2 (fun u gap => Qabs gap <= c * (Z.abs u # e))).

Lemma rescaled_is_boxed e c w x z x' z' : Rescales e w x z x' z' -> exact_chebyshev x' z' <= c ->
  IsBoxed e c w (map2 Qminus x z).
Proof.
  induction 1 as [| u a b a' b' w x z x' z' _ E _ IH]; [constructor |].
  intros [Hhead Hrest]%Q.max_lub_iff. constructor; [| auto]. rewrite E, Qabs_Qmult.
  pose proof (Qabs_nonneg (u # e)). change (Z.abs u # e) with (Qabs (u # e)). nra.
Qed.

Lemma boxed_score p e c : let m := metric_of p in 0 <= c -> forall x z w,
  IsBoxed e c w (map2 Qminus x z) -> score m x z <= as_score m c * (size m w # unit_of m e 0).
Proof.
  intros m Hc. subst m. assert (Hsquare : signed_square c == c * c) by (unfold signed_square; now rewrite Qabs_pos).
  induction x as [| a x IH]; intros [| b z] w H; inversion_clear H as [| u ? w' ? Hu Hw];
    try (rewrite size_nil, zero_over; destruct p; rewrite Qmult_0_r; apply Qle_refl).
  specialize (IH z w' Hw). rewrite size_cons. pose proof (Qabs_nonneg (a - b)).
  destruct p; cbn [metric_of score as_score unit_of term exact_sq_euclidean exact_manhattan exact_chebyshev] in *.
  - rewrite over_plus, <- Z.abs_square, Hsquare in *.
    change (Z.abs u * Z.abs u # e * e) with ((Z.abs u # e) * (Z.abs u # e)). nra.
  - rewrite over_plus. lra.
  - pose proof (proj2 (le_over _ _ e) (Z.le_max_l (Z.abs u) (size Chebyshev w'))).
    pose proof (proj2 (le_over _ _ e) (Z.le_max_r (Z.abs u) (size Chebyshev w'))). apply Q.max_lub; nra.
Qed.

Lemma corner_is_boxed d stated gaps z : corner stated = Some gaps ->
  InBounds d (bounds stated) z -> IsBoxed d 1 gaps (map2 Qminus (over d (centre stated)) z).
Proof.
  unfold corner. destruct (forallb _ _) eqn:Hall; [intros [= <-] Hz | easy]. generalize (centre stated).
  induction Hz as [| [[low |] [high |]] b sides z [Hlow Hhigh] _ IH]; intros [| a x]; try easy;
    constructor; [| now apply IH].
  specialize (Hlow _ eq_refl). specialize (Hhigh _ eq_refl). set (gap := Z.abs _).
  assert (H : (a - low # d) <= (gap # d) /\ (high - a # d) <= (gap # d)) by (rewrite !le_over; lia).
  rewrite !over_minus in H. apply Qabs_case; intros; lra.
Qed.

Lemma chebyshev_is_least p : let m := metric_of p in
  forall x z, as_score m (exact_chebyshev x z) <= score m x z.
Proof.
  induction x as [| a x IH]; intros [| b z]; try now destruct p. specialize (IH z).
  pose proof (Qabs_nonneg (a - b)). pose proof (norm_nonnegative p x z). subst m.
  destruct p; cbn [metric_of score as_score exact_sq_euclidean exact_manhattan exact_chebyshev] in *;
    [| apply Q.max_lub; lra | lra].
  pose proof (chebyshev_nonnegative x z). unfold signed_square in *.
  destruct (Q.max_dec (Qabs (a - b)) (exact_chebyshev x z)) as [E | E]; rewrite E;
    [rewrite (Qabs_pos (Qabs (a - b))) by easy |]; nra.
Qed.

Lemma chebyshev_below p x z r :
  score (metric_of p) x z < as_score (metric_of p) r -> exact_chebyshev x z < r.
Proof.
  intros H. apply Qnot_le_lt. intros ?%(as_score_mono (metric_of p)).
  pose proof (chebyshev_is_least p x z). cbv zeta in *. lra.
Qed.

Lemma outgains_spec p r g e gain x z : let m := metric_of p in outgains p r g e gain = true ->
  score m x z < as_score m r -> dot (over e g) (map2 Qminus x z) < gain.
Proof.
  intros m [Hgain%Z.ltb_lt Hle%Qle_bool_iff]%andb_prop Hnear. apply Qnot_le_lt. intros Hdot.
  assert (Hpos : 0 < gain) by (unfold Qlt; simpl; lia).
  pose proof (holder e p g x z gain (conj (Qlt_le_weak _ _ Hpos) Hdot)) as Hholder. fold m in Hholder, Hle.
  assert (0 < as_score m gain).
  { unfold m. destruct p; simpl; auto. unfold signed_square. rewrite Qabs_pos; nra. }
  pose proof (size_over_nonnegative (metric_of (dual p)) g (unit_of m e 0)) as Hs.
  revert Hle Hholder Hs. generalize (size (metric_of (dual p)) g # unit_of m e 0).
  pose proof (norm_nonnegative p x z : 0 <= score m x z). intros s ? ? ?. destruct (Qlt_le_dec 0 s); nra.
Qed.

Lemma rescaled_euclidean e w x z x' z' : Rescales e w x z x' z' -> forall most, (size Chebyshev w <= most)%Z ->
  exact_sq_euclidean x z <= (most # e) * (most # e) * exact_sq_euclidean x' z'.
Proof.
  induction 1 as [| u a b a' b' w x z x' z' Hu E _ IH]; intros most; [cbn [exact_sq_euclidean]; lra |].
  rewrite size_cons. cbn [term exact_sq_euclidean]. intros [Hmost ?%IH]%Z.max_lub_iff.
  rewrite !square_of_abs, E. rewrite Z.abs_eq in Hmost by easy.
  apply (le_over _ _ e) in Hu, Hmost. rewrite zero_over in Hu.
  assert (Hsquares : (u # e) * (u # e) <= (most # e) * (most # e)) by nra.
  apply (Qmult_le_compat_r _ _ ((a' - b') * (a' - b'))) in Hsquares; [lra |].
  generalize (a' - b'). intros. nra.
Qed.

Lemma euclidean_within_manhattan : forall x z,
  exact_sq_euclidean x z <= exact_manhattan x z * exact_manhattan x z.
Proof.
  induction x as [| a x IH]; intros [| b z]; try easy. specialize (IH z).
  cbn [exact_sq_euclidean exact_manhattan].
  pose proof (Qmult_le_0_compat _ _ (Qabs_nonneg (a - b)) (manhattan_nonnegative x z)). lra.
Qed.

Lemma square_of_length r : 0 <= r -> signed_square r == r * r.
Proof. intros. unfold signed_square. now rewrite Qabs_pos. Qed.

Lemma length_above_spec p d s :
  (0 < length_above p d s)%Z /\ s < as_score (metric_of p) (length_above p d s # d).
Proof.
  destruct s as [a b]. unfold length_above. cbn [Qnum Qden].
  pose proof (Z.mul_succ_div_gt (a * Zpos (unit_of (metric_of p) d 0)) (Zpos b) eq_refl) as H.
  set (n := (_ / _)%Z) in *. clearbody n. destruct p; cbn [metric_of unit_of as_score] in *;
    [| unfold Qlt; cbn [Qnum Qden]; nia..].
  pose proof (Z.sqrt_nonneg n). split; [lia |].
  assert (n < (Z.sqrt n + 1) * (Z.sqrt n + 1))%Z
    by (destruct (Z.le_gt_cases 0 n) as [?%Z.sqrt_spec |]; cbv zeta in *; nia).
  unfold signed_square, Qlt, Qmult, Qabs. cbn [Qnum Qden]. rewrite Z.abs_eq by lia. nia.
Qed.

(** The triangle inequality, twice. *)
Lemma nearer_after_move p x z u v : let m := metric_of p in
  p <> L2 -> length z = length x -> length u = length x -> length v = length x ->
  score m x u + 2 * score m x z < score m x v -> score m z u < score m z v.
Proof.
  intros m Hp Hz Hu Hv. subst m. destruct p; [easy | ..]; cbn [metric_of score].
  - destruct (exact_manhattan_is_metric (length x)) as [Hcomm H]. specialize (Hcomm x z).
    pose proof (H z x u Hz eq_refl Hu). pose proof (H x z v eq_refl Hz Hv). lra.
  - destruct (exact_chebyshev_is_metric (length x)) as [Hcomm H]. specialize (Hcomm x z).
    pose proof (H z x u Hz eq_refl Hu). pose proof (H x z v eq_refl Hz Hv). lra.
Qed.

Lemma within_both_legs s t u v w : 0 < s -> 0 < t -> length v = length u -> length w = length u ->
  exact_sq_euclidean u v <= s * s -> exact_sq_euclidean v w <= t * t ->
  exact_sq_euclidean u w <= (s + t) * (s + t).
Proof.
  intros Hs Ht Hv Hw Hfirst Hsecond. apply (Qmult_le_l _ _ (t * s)); [nra |].
  pose proof (exact_sq_legs t s _ u v w _ _ Ht Hs eq_refl Hv Hw Hfirst Hsecond). lra.
Qed.

Lemma past_horizon p d longest a b x z u v : let m := metric_of p in
  length z = length x -> length u = length x -> length v = length x ->
  (0 < longest)%Z -> score m x z <= as_score m (longest # d) -> (horizon p longest a < b)%Z ->
  score m x u <= a # unit_of m d 0 -> score m x v == b # unit_of m d 0 -> score m z u < score m z v.
Proof.
  intros m Hz Hu Hv Hlongest Hmove Hfar Ha Hb. subst m.
  assert (Hlt : forall i j e, (i < j)%Z -> i # e < j # e) by (intros; unfold Qlt; cbn [Qnum Qden]; nia).
  apply (Hlt _ _ (unit_of (metric_of p) d 0)) in Hfar. destruct p;
    [| apply (nearer_after_move _ x); try easy; cbn [metric_of unit_of as_score horizon] in *;
       rewrite over_plus, over_times in Hfar; lra..].
  cbn [metric_of unit_of as_score horizon score] in *. apply (Hlt _ _ d) in Hlongest.
  destruct (length_above_spec L2 d (a # d * d)) as [Hroot%(Hlt _ _ d) Habove].
  unfold length_above in *. cbn [metric_of unit_of as_score Qnum Qden] in *.
  rewrite Z.div_mul in * by easy. set (root := (Z.sqrt a + 1)%Z) in *. set (far := (root + _)%Z) in Hfar.
  change (far * far # d * d) with ((far # d) * (far # d)) in Hfar. unfold far in Hfar.
  rewrite over_plus, (over_times 2) in Hfar. rewrite zero_over in *. rewrite square_of_length in * by lra.
  assert (exact_sq_euclidean z u <= ((longest # d) + (root # d)) * ((longest # d) + (root # d)))
    by (apply (within_both_legs _ _ z x); rewrite ?(exact_sq_comm z x); solve [congruence | lra]).
  apply Qnot_le_lt. intros Hnearer.
  pose proof (within_both_legs (longest # d) ((longest # d) + (root # d)) x z v
                Hlongest ltac:(lra) Hz Hv Hmove ltac:(lra)). lra.
Qed.

Lemma flat_dot e : forall g v, forallb (Z.eqb 0) g = true -> dot (over e g) v == 0.
Proof.
  induction g as [| c g IH]; intros [| a v]; try easy. intros [<-%Z.eqb_eq H%(IH v)]%andb_prop.
  cbn [over map dot]. rewrite (zero_over e). unfold over in H. lra.
Qed.

(** ** A point in reach *)

Section InReach.
  Variables (d : positive) (claim : vote_radius) (z : vector).
  Notation stated := (bracket claim).
  Notation x := (over d (centre stated)).
  Notation m := (metric_of (ranked_in claim)).
  Hypothesis units_fit : length (units claim) = length x.
  Hypothesis centre_allowed : InBounds d (bounds stated) x.
  Hypothesis z_allowed : InBounds d (bounds stated) z.
  Hypothesis z_in_reach : forall r, lower stated = Some r ->
    score (metric_of (moved_in stated)) (in_units claim x) (in_units claim z) <
    as_score (metric_of (moved_in stated)) r.

  Let rescales := free_units_rescale d claim x z units_fit centre_allowed z_allowed.

  Lemma same_length : length z = length x.
  Proof. now rewrite <- (bounds_length _ _ _ z_allowed), (bounds_length _ _ _ centre_allowed). Qed.

  Lemma longest_move_spec longest : longest_move d claim = Some longest ->
    (0 < longest)%Z /\ score m x z <= as_score m (longest # d).
  Proof.
    unfold longest_move. cbv zeta. destruct (lower stated) as [r |].
    - intros [= <-]. set (p := norm_of_units _ _). set (s := _ * _).
      destruct (length_above_spec p d s) as [Hsign Habove]. split; [easy |].
      assert (Hpos : 0 < length_above p d s # d) by (unfold Qlt; simpl; lia).
      revert Hpos Habove. generalize (length_above p d s # d). intros most. clear Hsign. subst p s.
      specialize (z_in_reach r eq_refl). pose proof (chebyshev_below _ _ _ _ z_in_reach) as Hr.
      pose proof (chebyshev_nonnegative (in_units claim x) (in_units claim z)) as Hc.
      pose proof (rescaled_is_boxed _ _ _ _ _ _ _ rescales (Qlt_le_weak _ _ Hr)) as Hbox.
      intros Hpos Habove. destruct (ranked_in claim); cbn [norm_of_units] in Habove.
      + apply (boxed_score L2) in Hbox; [| lra].
        pose proof (rescaled_euclidean _ _ _ _ _ _ rescales _ (Z.le_refl _)) as Hmove.
        pose proof (size_over_nonnegative Chebyshev (free_units claim) (units_over claim)) as Hunit.
        assert (Hunits : moved_in stated <> Linf ->
                         exact_sq_euclidean (in_units claim x) (in_units claim z) <= r * r).
        { pose proof (euclidean_within_manhattan (in_units claim x) (in_units claim z)).
          pose proof (manhattan_nonnegative (in_units claim x) (in_units claim z)).
          destruct (moved_in stated); cbn [metric_of score as_score] in z_in_reach;
            [rewrite square_of_length in z_in_reach; lra | nra | easy]. }
        destruct (moved_in stated); cbn [metric_of score as_score unit_of] in *; [| | lra];
          specialize (Hunits ltac:(easy)); rewrite square_of_length by lra;
          set (unit := size Chebyshev _ # _) in *; assert (0 <= unit * r) by nra;
          assert (0 <= unit * unit) by nra; apply (Qle_trans _ (unit * r * (unit * r))); nra.
      + destruct (rescaled_manhattan _ _ _ _ _ _ rescales) as (g & Hg & E).
        cbn [metric_of score as_score]. rewrite E. eapply Qlt_le_weak, outgains_spec; [| exact z_in_reach].
        unfold outgains. rewrite Hg, andb_true_iff, Z.ltb_lt, Qle_bool_iff.
        split; [unfold Qlt in Hpos; simpl in Hpos; lia |].
        destruct (moved_in stated); cbn [dual metric_of as_score unit_of] in *; lra.
      + apply (boxed_score Linf) in Hbox; cbn [metric_of as_score unit_of] in *; lra.
    - destruct (corner stated) as [gaps |] eqn:E; [intros [= <-] | easy].
      apply (corner_is_boxed d _ _ z), (boxed_score (ranked_in claim)) in E; [| easy..].
      assert (Hone : as_score m 1 == 1) by now destruct (ranked_in claim). rewrite Hone in E.
      destruct (length_above_spec (ranked_in claim) d (size m gaps # unit_of m d 0)). split; [easy | lra].
  Qed.

  Lemma horizon_spec longest a b u v : longest_move d claim = Some longest ->
    (horizon (ranked_in claim) longest a < b)%Z -> length u = length x -> length v = length x ->
    score m x u <= a # unit_of m d 0 -> score m x v == b # unit_of m d 0 -> score m z u < score m z v.
  Proof. intros []%longest_move_spec ? ? ?. apply past_horizon with longest; auto using same_length. Qed.

  Lemma stays_nearer_spec a b u v : stays_nearer d claim a b = true ->
    length u = length x -> length v = length x ->
    score m x u <= a # unit_of m d 0 -> score m x v == b # unit_of m d 0 -> score m z u < score m z v.
  Proof.
    intros H Hu Hv Ha Hb. unfold stays_nearer in H. cbv zeta in H.
    assert (ranked_in claim = L2 \/ ranked_in claim <> L2) as [E | Hp]
      by (destruct (ranked_in claim); auto; now right).
    { rewrite E in H. destruct (longest_move d claim) as [longest |] eqn:Hlongest; [| easy].
      apply (horizon_spec longest a b); try easy. rewrite E. now apply Z.ltb_lt. }
    apply (nearer_after_move _ x); auto using same_length. destruct (lower stated) as [r |].
    - specialize (z_in_reach r eq_refl). pose proof (chebyshev_below _ _ _ _ z_in_reach) as Hr.
      pose proof (chebyshev_nonnegative (in_units claim x) (in_units claim z)) as Hc.
      assert (Hhalf : (b - a # 2 * d) == (1 # 2) * ((b # d) - (a # d)))
        by (rewrite <- over_minus; unfold Qeq; cbn [Qmult Qnum Qden]; lia).
      destruct (ranked_in claim); [easy | ..]; cbn [metric_of unit_of] in *.
      + destruct (rescaled_manhattan _ _ _ _ _ _ rescales) as (g & Hg & E).
        unfold outgains in H. rewrite <- Hg in H. apply (outgains_spec _ _ _ _ _ _ _ H) in z_in_reach.
        cbn [score] in *. lra.
      + apply andb_prop in H as [Hab%Z.ltb_lt H%Qle_bool_iff].
        assert (a # d < b # d) by (unfold Qlt; cbn [Qnum Qden]; nia).
        pose proof (rescaled_is_boxed _ _ _ _ _ _ _ rescales (Qle_refl _)) as Hbox.
        apply (boxed_score Linf _ _ Hc) in Hbox. cbn [metric_of unit_of as_score] in Hbox.
        revert H Hbox. generalize (size Chebyshev (free_units claim) # units_over claim).
        intros s ? ?. destruct (Qlt_le_dec 0 s); nra.
    - destruct (corner stated) as [gaps |] eqn:E; [| now destruct (ranked_in claim)].
      apply (corner_is_boxed d _ _ z), (boxed_score (ranked_in claim)) in E; [| easy..].
      assert (Hlt : forall i j, (i <? j)%Z = true -> i # d < j # d)
        by (intros i j ?%Z.ltb_lt; unfold Qlt; cbn [Qnum Qden]; nia).
      destruct (ranked_in claim); [easy | ..]; cbn [metric_of unit_of as_score] in *;
        apply Hlt in H; rewrite over_plus, !over_times in H; lra.
  Qed.

  Lemma is_refuted_spec h strict : is_refuted d claim (free_units claim) h strict = true ->
    Contains d z h -> (strict = true -> excess d z h < 0) -> False.
  Proof.
    intros H Hh Hstrict. unfold is_refuted in H. cbv zeta in H.
    pose proof (rescaled_dot d _ _ _ _ _ _ rescales (fst h)) as E.
    rewrite (dot_difference _ x z), dot_over in E by now rewrite same_length.
    apply orb_prop in H as [H | [[Hs%Hstrict Hgain%Z.leb_le]%andb_prop Hflat]%andb_prop].
    - destruct (lower stated) as [r |] eqn:Hlower.
      + pose proof (outgains_spec _ _ _ _ _ _ _ H (z_in_reach r eq_refl)) as Hlt.
        rewrite over_minus in Hlt. destruct Hh. lra.
      + now apply (misses_bounds_spec d _ h z H).
    - rewrite flat_dot in E by easy. apply (le_over _ _ (d * d)) in Hgain. rewrite over_minus in Hgain.
      unfold excess in Hs. rewrite (zero_over (d * d)) in Hgain. lra.
  Qed.
End InReach.

(** ** The size of the move to the example *)

Lemma is_within_units_spec d claim y upper : let m := metric_of (moved_in (bracket claim)) in
  is_within_units d claim y upper = true ->
  score m (in_units claim (over d (centre (bracket claim)))) (in_units claim (over d y)) <= as_score m upper.
Proof.
  unfold is_within_units, in_units, over. cbv zeta.
  generalize (centre (bracket claim)) as x, (units claim) as us, (units_over claim) as e. intros x us e.
  set (c := Zpos d # e). assert (Hc : 0 < c) by easy.
  assert (Hgap : forall a b u,
    Z.abs (a - b) # u == Qabs ((a # d) / (Zpos u # e) - (b # d) / (Zpos u # e)) * c).
  { intros a b u. rewrite <- (Qabs_pos c), <- Qabs_Qmult by easy.
    change (Z.abs (a - b) # u) with (Qabs (a - b # u)). apply Qabs_wd.
    unfold c, Qeq, Qdiv, Qminus, Qinv, Qplus, Qopp, Qmult. cbn [Qnum Qden]. lia. }
  clearbody c. destruct (moved_in (bracket claim)); cbn [metric_of score as_score].
  - intros H%Qle_bool_iff. apply (Qmult_le_r _ _ (c * c)); [nra |].
    unfold signed_square in *. rewrite Qabs_Qmult, (Qabs_pos c) in H by lra.
    eapply Qle_trans; [| eapply Qle_trans; [exact H | lra]]. clear H. revert y us.
    induction x as [| a x IH]; intros [| b y] [| u us]; cbn [map map2 fold_right exact_sq_euclidean]; try lra.
    specialize (IH y us). rewrite Hgap. lra.
  - intros H%Qle_bool_iff. apply (Qmult_le_r _ _ c Hc). eapply Qle_trans; [| exact H]. clear H. revert y us.
    induction x as [| a x IH]; intros [| b y] [| u us]; cbn [map map2 fold_right exact_manhattan]; try lra.
    specialize (IH y us). rewrite Hgap. lra.
  - intros [Hsign%Qle_bool_iff H]%andb_prop. revert y us H.
    induction x as [| a x IH]; intros [| b y] [| u us]; cbn [map map2 forallb exact_chebyshev];
      try (intros _; nra).
    intros [H%Qle_bool_iff ?%IH]%andb_prop. rewrite Hgap in H. apply Q.max_lub; [nra | easy].
Qed.
