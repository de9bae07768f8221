(** * The checker of radii

    A row [e] is the nearest to [z] only if it is no farther than any row [p], and that is a
    half-space: 2 (p - e).z <= |p|^2 - |e|^2. The certificate gives weights with which to add up some
    of these and some of the features' bounds, to get g.z <= b. The centre [x] is beyond that by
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

(** Whether the half-space has no point closer than [lower], or with [None] none within bounds. *)
Definition is_out_of_reach (d : positive) (claim : radius) (h : half_space) : bool :=
  match lower claim with
  | Some r =>
      let gain := inner (fst h) (centre claim) - snd h in
      let m := metric_of (moved_in claim) in
      Qle_bool r 0 ||
      (0 <? gain) &&
      Qle_bool ((size (metric_of (dual (moved_in claim))) (fst h) # unit_of m d 0) * as_score m r)
               (as_score m (gain # (d * d)))
  | None =>
      match support (map Z.opp (fst h)) (bounds claim) with
      | Some top => snd h + top <? 0
      | None => false
      end
  end.

Definition follows (data : training) (claim : radius) (place : nat -> list Z)
    (proof : multipliers) : bool :=
  let d := (scale data * refinement claim)%positive in
  let e := place (enemy proof) in
  let g := map (Z.mul (2 * Zpos d)) (expand (width data) (on_columns proof)) in
  forallb (fun w => (fst w <? row_count data)%nat && (0 <=? snd w)) (on_rows proof) &&
  match support g (bounds claim) with
  | Some b =>
      is_out_of_reach d claim
        (fold_left (fun h w => add_scaled h (snd w) (no_farther e (place (fst w))))
                   (on_rows proof) (g, b))
  | None => false
  end.

Definition places (data : training) (claim : radius) : nat -> list Z :=
  cached (fun i => stretch (refinement claim) (numerators data i)).

Definition nearest_row (data : training) (place : nat -> list Z) (z : list Z) : nat :=
  let key := cached (fun i => apart Euclidean z (place i) # 1) in
  least (precedes key) 0%nat (seq 0 (row_count data)).

(** Whether a row has the centre's answer, or cannot be the nearest too soon. One without
    multipliers is held to the centre's [nearest] row alone. Of rows at one point, which have one
    squared length, only the first is ever the nearest. *)
Definition is_harmless (data : training) (claim : radius) (place : nat -> list Z)
    (nearest : nat) : nat -> bool :=
  let d := (scale data * refinement claim)%positive in
  let proofs_for := group enemy (proofs claim) in
  let squared_length i := Z.abs_nat (inner (place i) (place i)) in
  let of_length := group squared_length (seq 0 (row_count data)) in
  fun e =>
    (label_of data e =? answer claim)%nat ||
    (if (length (proofs_for e) =? 0)%nat
     then is_out_of_reach d claim (no_farther (place e) (place nearest))
     else existsb (follows data claim place) (proofs_for e)) ||
    existsb (fun j => (j <? e)%nat && (apart Manhattan (place j) (place e) =? 0))
            (of_length (squared_length e)).

Definition is_between (side : interval) (a : Z) : bool :=
  match fst side with Some low => low <=? a | None => true end &&
  match snd side with Some high => a <=? high | None => true end.

Definition is_allowed (claim : radius) (z : list Z) : bool :=
  (length (bounds claim) =? length z)%nat &&
  forallb (fun inside => inside) (map2 is_between (bounds claim) z).

Definition is_within (data : training) (claim : radius) (z : list Z) (upper : Q) : bool :=
  let m := metric_of (moved_in claim) in
  Qle_bool (apart m (centre claim) z # unit_of m (scale data * refinement claim) 0) (as_score m upper).

Definition check_radius (data : training) (claim : radius) : bool :=
  let place := places data claim in
  well_formed data && (0 <? row_count data)%nat && (length (centre claim) =? width data)%nat &&
  is_allowed claim (centre claim) &&
  let nearest := nearest_row data place (centre claim) in
  (label_of data nearest =? answer claim)%nat &&
  forallb (is_harmless data claim place nearest) (seq 0 (row_count data)) &&
  match example claim with
  | Some (z, upper) =>
      is_allowed claim z && is_within data claim z upper &&
      negb (label_of data (nearest_row data place z) =? answer claim)%nat
  | None => true
  end.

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

  (** Weak duality. *)
  Lemma out_of_reach claim h z : let m := metric_of (moved_in claim) in
    is_out_of_reach d claim h = true -> length (centre claim) = length z ->
    InBounds d (bounds claim) z ->
    (forall r, lower claim = Some r -> score m (over d (centre claim)) z < as_score m r) ->
    ~ Contains z h.
  Proof.
    intros m Hreach Hx Hz Hnear [Hg Hh]. unfold is_out_of_reach in Hreach. destruct h as [g b].
    cbn [fst snd] in *. destruct (lower claim) as [r |].
    - specialize (Hnear r eq_refl). fold m in Hreach. cbv zeta in Hreach.
      pose proof (norm_nonnegative (moved_in claim) (over d (centre claim)) z) as Hsign. fold m in Hsign.
      apply orb_prop in Hreach as [Hr%Qle_bool_iff | [Hgain%Z.ltb_lt Hle%Qle_bool_iff]%andb_prop].
      { apply (as_score_mono m) in Hr. assert (as_score m 0 == 0) by now unfold m; destruct (moved_in claim). lra. }
      set (gain := _ - _ # _) in *. assert (Hpos : 0 < gain) by (unfold Qlt; simpl; lia).
      assert (0 < as_score m gain).
      { unfold m. destruct (moved_in claim); simpl; auto. unfold signed_square. rewrite Qabs_pos; nra. }
      pose proof (holder (moved_in claim) g (over d (centre claim)) z gain) as Hholder.
      cbv zeta in Hholder. fold m in Hholder. lapply Hholder.
      + pose proof (size_over_nonnegative (metric_of (dual (moved_in claim))) g (unit_of m d 0)) as Hs.
        revert Hle Hs. generalize (size (metric_of (dual (moved_in claim))) g # unit_of m d 0).
        intros s Hle Hs ?. destruct (Qlt_le_dec 0 s); nra.
      + split; [lra |]. unfold gain.
        rewrite dot_difference, over_minus, dot_over by now rewrite over_length. lra.
    - destruct (support _ _) as [top |] eqn:E; [| easy].
      apply (support_contains _ _ Hz) in E as [_ Htop]; [| now rewrite map_length].
      cbn [fst snd] in Htop. apply Z.ltb_lt in Hreach.
      assert (Hopp : dot (over d (map Z.opp g)) z == - dot (over d g) z).
      { clear. unfold over. revert z. induction g as [| a g IH]; intros [| c z]; try easy.
        cbn [map dot]. rewrite (IH z). change (- a # d) with (- (a # d)). ring. }
      assert (H : 0 <= b + top # d * d) by (rewrite over_plus; lra). unfold Qle in H. simpl in H. lia.
  Qed.
End HalfSpaces.

(** ** The claim *)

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

Section Valid.
  Variables (data : training) (claim : radius).
  Hypothesis data_is_well_formed : well_formed data = true.
  Hypothesis some_rows : (0 < row_count data)%nat.
  Notation d := (scale data * refinement claim)%positive.
  Notation place := (places data claim).
  Notation First z i :=
    (AreFirst (fun j => score Euclidean z (point data j)) (seq 0 (row_count data)) [i]).

  Lemma place_length i : (i < row_count data)%nat -> length (place i) = width data.
  Proof. intros. unfold places, cached. now rewrite stretch_spec, map_length, numerators_length. Qed.

  Lemma score_at_place z i :
    (score Euclidean z (point data i) == exact_sq_euclidean z (over d (place i)))%Q.
  Proof. apply sq_euclidean_ext, over_stretch. Qed.

  Lemma first_row z i : First z i <-> (i < row_count data)%nat /\
    forall j, (j < row_count data)%nat ->
      i = j \/ Precedes (fun j => score Euclidean z (point data j)) i j.
  Proof.
    unfold AreFirst, incl. setoid_rewrite in_seq. cbn [In]. split.
    - intros (_ & Hi & H). split; [apply Hi; auto |]. intros j Hj.
      destruct (Nat.eq_dec i j); [now left | right; apply H; lia].
    - intros [Hi H]. repeat split; [repeat constructor | lia | lia |].
      intros ? j [<- | []] [_ []%H]; tauto.
  Qed.

  Lemma nearest_row_is_first z : First (over d z) (nearest_row data place z).
  Proof.
    unfold nearest_row, cached. cbv zeta. set (key := fun i => _ # 1).
    assert (Hkey : forall i j, Precedes key i j ->
                              Precedes (fun j => score Euclidean (over d z) (point data j)) i j).
    { intros i j. unfold Precedes. rewrite !score_of_row by easy. unfold key, places, cached, Qlt, Qeq.
      cbn [Qnum Qden]. nia. }
    destruct (least_spec (precedes key) (fun i j => i = j \/ Precedes key i j))
      with (l := seq 0 (row_count data)) (x := 0%nat) as [Hin Hleast].
    - intros i j. pose proof (precedes_spec key key (fun _ => Qeq_refl _) i j) as H.
      destruct (precedes key i j); [tauto |]. unfold Precedes, key, Qlt, Qeq in *.
      cbn [Qnum Qden] in *. lia.
    - intros i j k [-> |] [<- |]; eauto using precedes_trans.
    - apply first_row. split; [destruct Hin as [<- | ?%in_seq]; lia |].
      intros j Hj. destruct (Hleast j); auto. right. apply in_seq. lia.
  Qed.

  Lemma first_is_no_farther z e p : First z e -> length z = width data -> (p < row_count data)%nat ->
    Contains d z (no_farther (place e) (place p)).
  Proof.
    intros [He Hfirst]%first_row Hz Hp. apply no_farther_contains; rewrite ?place_length; auto.
    rewrite <- !score_at_place. destruct (Hfirst p Hp) as [-> | ?%precedes_le]; [apply Qle_refl | easy].
  Qed.

  Lemma follows_spec proof z : follows data claim place proof = true ->
    First z (enemy proof) -> length z = width data -> InBounds d (bounds claim) z ->
    exists h, is_out_of_reach d claim h = true /\ Contains d z h.
  Proof.
    unfold follows. cbv zeta. intros [Hweights H]%andb_prop Hfirst Hlen Hz.
    destruct (support _ _) as [b |] eqn:E; [| easy]. eexists. split; [exact H |]. clear H.
    apply (support_contains _ _ _ Hz) in E; [| now rewrite map_length, expand_length].
    revert E. generalize (map (Z.mul (2 * Zpos d)) (expand (width data) (on_columns proof)), b).
    induction (on_rows proof) as [| w l IH]; [easy |]. intros h Hh.
    apply andb_prop in Hweights as [[?%Nat.ltb_lt ?%Z.leb_le]%andb_prop Hrest].
    apply (IH Hrest), add_scaled_contains; auto using first_is_no_farther.
  Qed.

  Lemma first_is_not_hidden z e j : First z e -> (j < e)%nat -> apart Manhattan (place j) (place e) <> 0.
  Proof.
    intros [He Hfirst]%first_row Hj Hzero. assert (Hrow : (j < row_count data)%nat) by lia.
    assert (E : Forall2 Qeq (over d (place j)) (over d (place e))).
    { apply manhattan_zero; [now rewrite !over_length, !place_length |].
      etransitivity; [apply (score_over Manhattan); [easy | apply over_same] | now rewrite Hzero]. }
    apply (sq_euclidean_ext z) in E. rewrite <- !score_at_place in E.
    destruct (Hfirst j Hrow) as [| [| []]]; [lia | lra | lia].
  Qed.
End Valid.

(** If the checker accepts a radius, no rational point within the bounds and closer than [lower]
    gets another answer, and the example does, within [upper]. *)
Theorem check_radius_sound : forall data claim,
  check_radius data claim = true -> RadiusHolds data claim.
Proof.
  intros data claim. unfold check_radius, RadiusHolds. cbv zeta.
  set (d := (scale data * refinement claim)%positive).
  rewrite !andb_true_iff, !Nat.eqb_eq, Nat.ltb_lt, forallb_forall, over_length.
  intros [[[[Hdata Hrows] Hx] Hallowed%(is_allowed_spec d)] [[Hlabel Hharmless] Hexample]].
  pose proof (nearest_row_is_first data claim Hrows) as Hnearest.
  split; [easy |]. split; [easy |]. split; [eexists; split; [exact Hlabel | apply Hnearest] |]. split.
  - intros z c Hz Hnear (e & <- & He).
    assert (Hlen : length z = width data)
      by now rewrite <- (bounds_length _ _ _ Hz), (bounds_length _ _ _ Hallowed), over_length.
    assert (Hout : forall h, is_out_of_reach d claim h = true -> ~ Contains d z h)
      by (intros; apply (out_of_reach d claim); auto; congruence).
    pose proof (Hharmless e (proj1 (proj2 He) e (in_eq _ _))) as E. unfold is_harmless in E.
    rewrite !orb_true_iff, Nat.eqb_eq, existsb_exists in E.
    destruct E as [[| E] | (j & _ & [?%Nat.ltb_lt E%Z.eqb_eq]%andb_prop)]; [easy | exfalso..].
    + destruct (length (group _ _ _) =? 0)%nat.
      * apply (Hout _ E), first_is_no_farther; auto. now apply (first_row data Hrows (over d (centre claim))).
      * apply existsb_exists in E as (proof & [_ ->%Nat.eqb_eq]%filter_In & E).
        eapply follows_spec in E as (h & ?%Hout & ?); eauto.
    + apply (first_is_not_hidden data claim Hdata Hrows z e j); auto.
  - intros y upper E. rewrite E, !andb_true_iff, negb_true_iff, Nat.eqb_neq in Hexample.
    destruct Hexample as [[Hy Hwithin%Qle_bool_iff] Hother]. split; [now apply is_allowed_spec |]. split.
    + rewrite (score_over _ _ _ y); [| | apply over_same]; now destruct (moved_in claim).
    + eexists. split; [| exact Hother]. eexists. split; [reflexivity | apply Hnearest].
Qed.

(** From 0, the row at 2 takes over just past 1. *)
Example safe_up_to_the_middle :
  let data := Build_training 1 1 (Dense [[0]; [2]]) [7; 8]%nat in
  map (fun r => check_radius data (Build_radius L2 1 [0] 7%nat [(None, None)] (Some r) None []))
      [1; 1.001]%Q = [true; false].
Proof. reflexivity. Qed.
