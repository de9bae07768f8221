(** * What is out of reach of a move that is less than [lower], in units

    A move is measured column by column in its unit of change. So in Hölder's inequality the normal
    of a half-space is multiplied by the units, and a column that cannot move counts for nothing. *)

From KNN Require Export Radius.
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

(** Whether by the triangle inequality a row that scores [a] from the centre stays nearer than one
    that scores [b]. For squared distances this is a coarse test that only saves time:
    whatever passes it passes [is_refuted] too. *)
Definition stays_nearer (d : positive) (claim : vote_radius) : Z -> Z -> bool :=
  let stated := bracket claim in
  let w := free_units claim in
  let e := units_over claim in
  match lower stated with
  | Some r =>
      match ranked_in claim with
      | L2 => let slack := (6 * (signed_square r * (size Euclidean w # e * e)))%Q in
              fun a b => is_below slack (b - 4 * a # d * d)
      | L1 => let is_enough := outgains (moved_in stated) r w e in
              fun a b => is_enough (b - a # 2 * d)
      | Linf => let longest := (r * (size Chebyshev w # e))%Q in
                fun a b => (a <? b) && Qle_bool longest (b - a # 2 * d)
      end
  | None =>
      match corner stated with
      | Some gaps =>
          let longest := size (metric_of (ranked_in claim)) gaps in
          fun a b => match ranked_in claim with
                     | L2 => 4 * a + 6 * longest <? b
                     | _ => a + 2 * longest <? b
                     end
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
  | None => is_out_of_reach d stated h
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

(** The triangle inequality, twice. For squares it is taken as (s + t)^2 <= 2 s^2 + 2 t^2. *)
Lemma nearer_after_move p x z u v : let m := metric_of p in
  length z = length x -> length u = length x -> length v = length x ->
  match p with
  | L2 => 4 * score m x u + 6 * score m x z
  | _ => score m x u + 2 * score m x z
  end < score m x v -> score m z u < score m z v.
Proof.
  intros m Hz Hu Hv. subst m. destruct p; cbn [metric_of score].
  - pose proof (exact_sq_triangle 1 1 _ z x u Hz eq_refl Hu).
    pose proof (exact_sq_triangle 1 1 _ x z v eq_refl Hz Hv). pose proof (exact_sq_comm x z). lra.
  - destruct (exact_manhattan_is_metric (length x)) as [Hcomm H]. specialize (Hcomm x z).
    pose proof (H z x u Hz eq_refl Hu). pose proof (H x z v eq_refl Hz Hv). lra.
  - destruct (exact_chebyshev_is_metric (length x)) as [Hcomm H]. specialize (Hcomm x z).
    pose proof (H z x u Hz eq_refl Hu). pose proof (H x z v eq_refl Hz Hv). lra.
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

  Lemma stays_nearer_spec a b u v : stays_nearer d claim a b = true ->
    length u = length x -> length v = length x ->
    score m x u <= a # unit_of m d 0 -> score m x v == b # unit_of m d 0 -> score m z u < score m z v.
  Proof.
    intros H Hu Hv Ha Hb. apply (nearer_after_move _ x); auto using same_length.
    unfold stays_nearer in H. cbv zeta in H. destruct (lower stated) as [r |].
    - specialize (z_in_reach r eq_refl). pose proof (chebyshev_below _ _ _ _ z_in_reach) as Hr.
      pose proof (chebyshev_nonnegative (in_units claim x) (in_units claim z)) as Hc.
      assert (Hhalf : (b - a # 2 * d) == (1 # 2) * ((b # d) - (a # d)))
        by (rewrite <- over_minus; unfold Qeq; cbn [Qmult Qnum Qden]; lia).
      destruct (ranked_in claim); cbn [metric_of unit_of] in *.
      + apply is_below_spec in H. rewrite over_minus, over_times in H.
        pose proof (rescaled_is_boxed _ _ _ _ _ _ _ rescales (Qlt_le_weak _ _ Hr)) as Hbox.
        apply (boxed_score L2) in Hbox; cbn [metric_of unit_of as_score] in *; lra.
      + destruct (rescaled_manhattan _ _ _ _ _ _ rescales) as (g & Hg & E).
        unfold outgains in H. rewrite <- Hg in H. apply (outgains_spec _ _ _ _ _ _ _ H) in z_in_reach.
        cbn [score] in *. lra.
      + apply andb_prop in H as [Hab%Z.ltb_lt H%Qle_bool_iff].
        assert (a # d < b # d) by (unfold Qlt; cbn [Qnum Qden]; nia).
        pose proof (rescaled_is_boxed _ _ _ _ _ _ _ rescales (Qle_refl _)) as Hbox.
        apply (boxed_score Linf _ _ Hc) in Hbox. cbn [metric_of unit_of as_score] in Hbox.
        revert H Hbox. generalize (size Chebyshev (free_units claim) # units_over claim).
        intros s ? ?. destruct (Qlt_le_dec 0 s); nra.
    - destruct (corner stated) as [gaps |] eqn:E; [| easy].
      apply (corner_is_boxed d _ _ z), (boxed_score (ranked_in claim)) in E; [| easy..].
      assert (Hlt : forall i j e, (i <? j)%Z = true -> i # e < j # e)
        by (intros i j e ?%Z.ltb_lt; unfold Qlt; cbn [Qnum Qden]; nia).
      assert (Hone : as_score m 1 == 1) by now destruct (ranked_in claim). rewrite Hone in E.
      destruct (ranked_in claim); cbn [metric_of unit_of] in *;
        [apply (Hlt _ _ (d * d)%positive) in H | apply (Hlt _ _ d) in H..];
        rewrite over_plus, !over_times in H; lra.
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
      + apply (out_of_reach d stated h z H); try easy; [| congruence].
        now rewrite same_length, over_length.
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
