(** * Half-spaces, and the bounds of a radius

    A row [e] is before a row [p] at [z] only if it is no farther, and that is a half-space:
    2 (p - e).z <= |p|^2 - |e|^2. A certificate gives weights with which to add up some of these and
    some of the features' bounds, to get g.z <= b. The centre [x] is beyond that by
    gain = g.x - b, so by Hölder's inequality |z - x| >= gain / |g|, in the dual norm. *)

From KNN Require Export Pruning Rounding.
Local Open Scope Z_scope.

(** [(g, b)] stands for g.z <= b, with [g] over the points' denominator and [b] over its square. *)
Notation half_space := (list Z * Z)%type.

Definition no_farther (e p : list Z) : half_space :=
  (map (Z.mul 2) (map2 Z.sub p e), inner p p - inner e e).

Definition add_scaled (h : half_space) (weight : Z) (k : half_space) : half_space :=
  (map2 Z.add (fst h) (map (Z.mul weight) (fst k)), snd h + weight * snd k).

(** The greatest value of [a * z] for [z] in an interval, if it has one. *)
Definition highest (a : Z) (side : interval) : option Z :=
  if a =? 0 then Some 0 else
  match (if 0 <? a then snd side else fst side) with Some b => Some (a * b) | None => None end.

(** The greatest value of g.z within the bounds, if it has one. *)
Definition support (g : list Z) (sides : list interval) : option Z :=
  let terms := map2 highest g sides in
  if forallb (fun t => match t with Some _ => true | None => false end) terms
  then Some (sum (map (fun t => match t with Some b => b | None => 0 end) terms))
  else None.

Definition dual (p : norm) : norm := match p with L2 => L2 | L1 => Linf | Linf => L1 end.

(** Whether the half-space has no point within the bounds. *)
Definition misses_bounds (sides : list interval) (h : half_space) : bool :=
  match support (map Z.opp (fst h)) sides with Some top => snd h + top <? 0 | None => false end.

Definition places (data : training) (claim : radius) : nat -> list Z :=
  cached (fun i => stretch (refinement claim) (numerators data i)).

Definition is_between (side : interval) (a : Z) : bool :=
  match fst side with Some low => low <=? a | None => true end &&
  match snd side with Some high => a <=? high | None => true end.

Definition is_allowed (claim : radius) (z : list Z) : bool :=
  (length (bounds claim) =? length z)%nat &&
  forallb (fun inside => inside) (map2 is_between (bounds claim) z).

(** ** Half-spaces *)

Section HalfSpaces.
  Variable d : positive.
  Local Open Scope Q_scope.

  Definition Contains (z : vector) (h : half_space) : Prop :=
    length (fst h) = length z /\ dot (over d (fst h)) z <= snd h # (d * d).

  Lemma over_plus a b (e : positive) : (a + b # e) == (a # e) + (b # e).
  Proof. now rewrite plus_over. Qed.

  Lemma over_times a b (e : positive) : (a * b # e) == (a # 1) * (b # e).
  Proof. reflexivity. Qed.

  Lemma over_minus a b (e : positive) : (a - b # e) == (a # e) - (b # e).
  Proof. apply over_plus. Qed.

  Lemma square_of_abs a : Qabs a * Qabs a == a * a.
  Proof. apply Qabs_case; intros; ring. Qed.

  (** How far [z] is beyond the boundary, in the half-space's own measure. *)
  Definition excess (z : vector) (h : half_space) : Q := dot (over d (fst h)) z - (snd h # (d * d)).

  Lemma no_farther_excess : forall z e p, length e = length z -> length p = length z ->
    excess z (no_farther e p) == exact_sq_euclidean z (over d e) - exact_sq_euclidean z (over d p).
  Proof.
    intros z e p. unfold excess. cbn [no_farther fst snd]. rewrite over_minus, <- !dot_over.
    unfold over. revert e p.
    induction z as [| a z IH]; intros [| b e] [| c p]; try easy. intros [= He] [= Hp].
    specialize (IH e p He Hp). cbn [map map2 dot exact_sq_euclidean].
    rewrite !square_of_abs, over_times, over_minus. lra.
  Qed.

  Lemma no_farther_contains z e p : length e = length z -> length p = length z ->
    exact_sq_euclidean z (over d e) <= exact_sq_euclidean z (over d p) -> Contains z (no_farther e p).
  Proof.
    intros He Hp Hle. split; [cbn [no_farther fst]; rewrite map_length, map2_length; lia |].
    pose proof (no_farther_excess z e p He Hp). unfold excess in *. lra.
  Qed.

  Lemma add_scaled_excess z h w k : length (fst h) = length z -> length (fst k) = length z ->
    excess z (add_scaled h w k) == excess z h + (w # 1) * excess z k.
  Proof.
    destruct h as [g b], k as [g' b']. unfold excess. cbn [add_scaled fst snd]. intros Hg Hg'.
    rewrite over_plus, over_times.
    enough (dot (over d (map2 Z.add g (map (Z.mul w) g'))) z ==
            dot (over d g) z + (w # 1) * dot (over d g') z) by nra.
    unfold over. revert g g' Hg Hg'.
    induction z as [| a z IH]; intros [| c g] [| c' g']; try easy; [simpl; intros; ring |].
    intros [= Hg] [= Hg']. cbn [map map2 dot]. rewrite (IH g g' Hg Hg'), over_plus, over_times. ring.
  Qed.

  Lemma add_scaled_contains z h w k :
    (0 <= w)%Z -> Contains z h -> Contains z k -> Contains z (add_scaled h w k).
  Proof.
    intros Hw%(le_over _ _ 1) [Hg Hb] [Hg' Hb'].
    split; [cbn [add_scaled fst]; rewrite map2_length, map_length; lia |].
    pose proof (add_scaled_excess z h w k Hg Hg'). unfold excess in *. nra.
  Qed.

  Lemma support_contains sides z : InBounds d sides z ->
    forall g b, length g = length z -> support g sides = Some b -> Contains z (g, b).
  Proof.
    intros Hz g b Hg Hb. split; [easy |]. cbn [fst snd]. unfold support in Hb. cbv zeta in Hb.
    destruct (forallb _ _) eqn:Hall; [injection Hb as <- | easy]. revert g Hg Hall.
    induction Hz as [| side a sides z [Hlow Hhigh] _ IH]; intros [| c g]; try easy.
    intros [= Hg] [Hc Hall]%andb_prop. specialize (IH g Hg Hall).
    cbn [over map map2 dot sum fold_right]. rewrite over_plus. apply Qplus_le_compat; [| exact IH].
    unfold highest in *. destruct (Z.eqb_spec c 0) as [-> |]; [unfold Qle; simpl; lia |].
    destruct (Z.ltb_spec 0 c); [destruct (snd side) as [b |] | destruct (fst side) as [b |]];
      try easy; change (c * b # d * d) with ((c # d) * (b # d)).
    - specialize (Hhigh b eq_refl). assert (0 <= c # d) by (unfold Qle; simpl; lia). nra.
    - specialize (Hlow b eq_refl). assert (c # d <= 0) by (unfold Qle; simpl; lia). nra.
  Qed.

  Lemma dot_difference : forall g x z, length x = length z ->
    dot g (map2 Qminus x z) == dot g x - dot g z.
  Proof.
    induction g as [| a g IH]; intros [| b x] [| c z]; try easy. intros [= H%IH]. simpl. lra.
  Qed.

  Lemma size_over_nonnegative m g (e : positive) : 0 <= size m g # e.
  Proof. pose proof (size_nonnegative m g). unfold Qle. simpl. lia. Qed.

  Lemma product_le_abs a b : (a # d) * b <= (Z.abs a # d) * Qabs b.
  Proof. change (Z.abs a # d) with (Qabs (a # d)). rewrite <- Qabs_Qmult. apply Qle_Qabs. Qed.

  Lemma chebyshev_nonnegative : forall x z, 0 <= exact_chebyshev x z.
  Proof. intros [| a x] [| b z]; try easy. eapply Qle_trans; [apply Qabs_nonneg | apply Q.le_max_l]. Qed.

  (** Hölder's inequality, for each norm and its dual. *)
  Lemma holder p g x z t : let m := metric_of p in
    0 <= t <= dot (over d g) (map2 Qminus x z) ->
    as_score m t <= (size (metric_of (dual p)) g # unit_of m d 0) * score m x z.
  Proof.
    intros m [Ht Hdot]. destruct p; cbn [m metric_of dual as_score score unit_of].
    - assert (E : dot (map2 Qminus x z) (map2 Qminus x z) == exact_sq_euclidean x z).
      { clear. revert z. induction x as [| a x IH]; intros [| b z]; try easy.
        cbn [map2 dot exact_sq_euclidean]. now rewrite (IH z), square_of_abs. }
      cbn [size]. rewrite <- E, <- dot_over. unfold signed_square. rewrite Qabs_pos by easy.
      eapply Qle_trans; [| apply cauchy_schwarz]. nra.
    - apply (Qle_trans _ _ _ Hdot). clear. revert x z. induction g as [| a g IH]; intros x z;
        [simpl; apply Qmult_le_0_compat; [easy | apply manhattan_nonnegative] |].
      destruct x as [| b x], z as [| c z]; try (cbn [over map map2 dot exact_manhattan]; lra).
      specialize (IH x z). rewrite size_cons. cbn [over map map2 dot exact_manhattan term].
      pose proof (product_le_abs a (b - c)). pose proof (Qabs_nonneg (b - c)).
      pose proof (manhattan_nonnegative x z).
      pose proof (proj2 (le_over _ _ d) (Z.le_max_l (Z.abs a) (size Chebyshev g))).
      pose proof (proj2 (le_over _ _ d) (Z.le_max_r (Z.abs a) (size Chebyshev g))).
      unfold over in IH. nra.
    - apply (Qle_trans _ _ _ Hdot). clear. revert x z. induction g as [| a g IH]; intros x z;
        [simpl; apply Qmult_le_0_compat; [easy | apply chebyshev_nonnegative] |].
      destruct x as [| b x], z as [| c z]; try (cbn [over map map2 dot exact_chebyshev]; lra).
      specialize (IH x z). rewrite size_cons, over_plus. cbn [over map map2 dot exact_chebyshev term].
      pose proof (product_le_abs a (b - c)). pose proof (size_over_nonnegative Manhattan g d).
      assert (0 <= Z.abs a # d) by (unfold Qle; simpl; lia).
      pose proof (Q.le_max_l (Qabs (b - c)) (exact_chebyshev x z)).
      pose proof (Q.le_max_r (Qabs (b - c)) (exact_chebyshev x z)). unfold over in IH. nra.
  Qed.

  Lemma norm_nonnegative p : forall x z, 0 <= score (metric_of p) x z.
  Proof.
    destruct p; [| apply manhattan_nonnegative | apply chebyshev_nonnegative]. cbn [metric_of score].
    induction x as [| a x IH]; intros [| b z]; try easy. specialize (IH z).
    cbn [exact_sq_euclidean]. nra.
  Qed.

  Lemma misses_bounds_spec sides h z : misses_bounds sides h = true -> InBounds d sides z -> ~ Contains z h.
  Proof.
    unfold misses_bounds. destruct h as [g b]. intros Hmisses Hz [Hg Hh]. cbn [fst snd] in *.
    destruct (support _ _) as [top |] eqn:E; [| easy].
    apply (support_contains _ _ Hz) in E as [_ Htop]; [| now rewrite map_length].
    cbn [fst snd] in Htop. apply Z.ltb_lt in Hmisses.
    assert (Hopp : dot (over d (map Z.opp g)) z == - dot (over d g) z).
    { clear. unfold over. revert z. induction g as [| a g IH]; intros [| c z]; try easy.
      cbn [map dot]. rewrite (IH z). change (- a # d) with (- (a # d)). ring. }
    assert (H : 0 <= b + top # d * d) by (rewrite over_plus; lra). unfold Qle in H. simpl in H. lia.
  Qed.
End HalfSpaces.

(** ** Bounds, and the rows over the centre's denominator *)

Lemma sq_euclidean_ext : forall z x y, Forall2 Qeq x y ->
  (exact_sq_euclidean z x == exact_sq_euclidean z y)%Q.
Proof.
  induction z as [| a z IH]; [easy |]. destruct 1 as [| b c x y E H%IH]; [easy |].
  cbn [exact_sq_euclidean]. now rewrite E, H.
Qed.

Lemma is_allowed_spec d claim z : is_allowed claim z = true -> InBounds d (bounds claim) (over d z).
Proof.
  intros H%(all_pairs_spec _ (fun side a => is_between side a = true)); [| easy].
  induction H as [| side a ? ? [Hlow Hhigh]%andb_prop]; constructor; [| easy].
  split; intros b E; rewrite E in *; now apply le_over, Z.leb_le.
Qed.

Lemma bounds_length d sides z : InBounds d sides z -> length sides = length z.
Proof. induction 1; simpl; auto. Qed.

Lemma place_length data claim i : well_formed data = true -> (i < row_count data)%nat ->
  length (places data claim i) = width data.
Proof. intros. unfold places, cached. now rewrite stretch_spec, map_length, numerators_length. Qed.

Lemma score_at_place data claim z i :
  (score Euclidean z (point data i) ==
   exact_sq_euclidean z (over (scale data * refinement claim) (places data claim i)))%Q.
Proof. apply sq_euclidean_ext, over_stretch. Qed.
